from pathlib import Path

import pytest
import ray
import yaml
from botocore.session import get_session
from botocore.validate import ParamValidator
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
    calls = [("RunInstances", node | {"MinCount": 1, "MaxCount": 1}) for node in nodes]
    for operation, parameters in [*calls, ("AuthorizeSecurityGroupIngress", config["provider"]["security_group"])]:
        report = ParamValidator().validate(parameters, ec2.operation_model(operation).input_shape)
        assert not report.has_errors(), report.generate_report()
    assert {node["InstanceType"] for node in nodes} <= set(ec2.shape_for("InstanceType").enum)
