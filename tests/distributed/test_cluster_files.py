from pathlib import Path

import pytest
import ray
import yaml
from botocore.session import get_session
from botocore.validate import ParamValidator
from ray.autoscaler._private.aws import config as aws
from ray.autoscaler._private.util import prepare_config, validate_config

ROOT = Path(__file__).parents[2]


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster-local.yaml"])
def test_a_cluster_file_is_valid_and_ray_reads_each_key_of_its_provider(name):
    config = load(name)
    validate_config(prepare_config(load(name)))
    folder = Path(ray.__file__).parent / "autoscaler/_private" / config["provider"].pop("type")
    source = "".join(path.read_text() for path in folder.glob("*.py"))
    assert [key for key in config["provider"] if f'"{key}"' not in source] == []
    assert config["auth_mode"] == "token" and "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    named = config["setup_commands"][-1].partition("PERSPRAY_EXPERIMENT=~/perspray/")[2].partition("'")[0]
    assert (ROOT / named).is_file()


def test_ec2_knows_every_key_that_the_aws_file_sends_it():
    config, ec2 = load("cluster.yaml"), get_session().get_service_model("ec2")
    nodes = [each["node_config"] for each in config["available_node_types"].values()]
    for node in nodes:
        call = node | {"MinCount": 1, "MaxCount": 1}
        report = ParamValidator().validate(call, ec2.operation_model("RunInstances").input_shape)
        assert not report.has_errors(), report.generate_report()
    assert {node["InstanceType"] for node in nodes} <= set(ec2.shape_for("InstanceType").enum)


def test_ray_makes_no_security_group_of_its_own_which_would_open_ssh_to_all(monkeypatch):
    monkeypatch.setattr(aws, "_upsert_security_groups", lambda *_: pytest.fail("Ray would make a group"))
    types = aws._configure_security_group(load("cluster.yaml"))["available_node_types"]
    assert all(each["node_config"]["SecurityGroupIds"] for each in types.values())
