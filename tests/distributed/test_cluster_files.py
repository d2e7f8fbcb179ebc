import re
import shutil
import subprocess
from pathlib import Path

import pytest
import ray
import yaml
from botocore.session import get_session
from botocore.validate import ParamValidator
from ray.autoscaler._private.aws import config as aws
from ray.autoscaler._private.util import prepare_config, validate_config

from perspray.distributed.autoscaler import most_gpus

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


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster-local.yaml"])
def test_every_node_gets_one_patch_version_of_the_projects_python_whatever_it_had(name, tmp_path):
    """Only that command runs, with a stand-in for uv."""
    (command,) = (each for each in load(name)["setup_commands"] if "uv venv" in each)

    def asked_of_uv(installed):
        for program, output in ("uv/bin/uv", '"$@"'), ("venv/bin/python", f"Python {installed}"):
            path = tmp_path / "perspray" / program
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#!/bin/sh\necho {output}")
            path.chmod(0o755)
        return subprocess.check_output([shutil.which("bash"), "-c", command], env={"HOME": tmp_path}, text=True)

    minor = (ROOT / ".python-version").read_text().strip()
    exact = re.match(rf"venv --clear --python ({re.escape(minor)}\.\d+) ", asked_of_uv(f"{minor}.0"))
    assert exact and asked_of_uv(exact[1]) == ""


def test_apt_waits_for_its_locks_and_asks_no_question():
    update, install = (each for each in load("cluster.yaml")["setup_commands"] if "apt-get" in each)
    assert re.fullmatch(r"for .*; do sudo apt-get update -qq && break; sleep \d+; done", update)
    # sudo drops the variables that are set in front of it.
    assert re.match(r"sudo env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 .*DPkg::Lock::Timeout=", install)


@pytest.mark.parametrize(("driver", "is_refused"), [("570.172.08", True), ("580.65.06", False), ("", False)])
def test_an_image_whose_driver_is_known_to_be_too_old_is_refused(tmp_path, driver, is_refused):
    """Only the comparison runs, with nothing on its PATH but `cut` and a stand-in for `modinfo`."""
    (check,) = (each for each in load("cluster.yaml")["setup_commands"] if "modinfo" in each)
    (tmp_path / "cut").symlink_to(shutil.which("cut"))
    shell = [shutil.which("bash"), "-c", f"modinfo() {{ echo {driver}; }}; {check}"]
    ended = subprocess.run(shell, env={"PATH": tmp_path}, capture_output=True, text=True)
    assert (ended.returncode, "driver 570, and torch needs 580" in ended.stdout) == (is_refused, is_refused)


def test_the_aws_file_allows_eight_gpus_which_may_all_boot_together():
    config = load("cluster.yaml")
    # `ray up` fills this in from the instance type.
    config["available_node_types"]["gpu"]["resources"]["GPU"] = 1
    assert most_gpus(config) == 8 <= config["upscaling_speed"]


def test_the_gpus_allowed_are_the_heads_and_those_of_the_largest_machines_within_every_limit():
    types = {
        "head": {"resources": {"GPU": 1}, "max_workers": 0},
        "cpu": {"resources": {"CPU": 8}},
        "small": {"resources": {"GPU": 1}},
        "large": {"resources": {"GPU": 4}, "max_workers": 2},
    }
    assert most_gpus({"head_node_type": "head", "max_workers": 5, "available_node_types": types}) == 1 + 2 * 4 + 3
    assert most_gpus(prepare_config(load("cluster-local.yaml"))) == 0
