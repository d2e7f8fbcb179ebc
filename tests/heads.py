"""A cluster's head that is a folder on this machine. Ray's SDK and rsync are real, and `ssh` connects to nothing."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import STATUS_UP_TO_DATE, TAG_RAY_NODE_STATUS

REVISION = "0123456789abcdef0123456789abcdef01234567"
TOKEN = "hf_synthetic_token"
_SSH = """
import json, pathlib, subprocess, sys
home, words = pathlib.Path(__file__).parents[1] / "home", sys.argv[1:]
while words[0].startswith("-"):
    words = words[1 if words[0] == "-tt" else 2 :]
command, faults = " ".join(words[1:]), json.loads((home.parent / "faults").read_text())
with (home.parent / "commands").open("a") as log:
    print(command, file=log)
if faults and faults[0][0] in command:
    (home.parent / "faults").write_text(json.dumps(faults[1:]))
    sys.exit(faults[0][1])
environment = {"HOME": str(home), "PATH": %r}
sys.exit(subprocess.run(["sh", "-c", command], cwd=home, env=environment, start_new_session=True).returncode)
"""


class OneHead(NodeProvider):
    def non_terminated_nodes(self, tag_filters):
        return ["head"]

    def node_tags(self, node_id):
        return {TAG_RAY_NODE_STATUS: STATUS_UP_TO_DATE}

    def external_ip(self, node_id):
        return "127.0.0.1"


def cluster_config(provider, **more):
    """Ray has no defaults for a provider that is not its own."""
    commands = "initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"
    return {
        "cluster_name": "test",
        "max_workers": 0,
        "provider": {"type": "external", **provider},
        "auth": {"ssh_user": "nobody"},
        "head_node_type": "head",
        "available_node_types": {"head": {"resources": {}, "node_config": {}}},
        "file_mounts": {},
        "cluster_synced_files": [],
        "file_mounts_sync_continuously": False,
        **{f"{kind}_commands": [] for kind in commands},
        **more,
    }


class FolderHead:
    """With `bin` first on the PATH, `--cluster` with `file` leads to `home`, whose shell has `environment`."""

    def __init__(self, folder, environment):
        if not (shutil.which("rsync") and shutil.which("bash")):
            pytest.skip("--cluster needs rsync and bash")
        self.folder, self.home, self.bin, self.file = folder, folder / "home", folder / "bin", folder / "cluster.yaml"
        self.home.mkdir(parents=True)
        exports = (f"export {name}={shlex.quote(str(value))}\n" for name, value in environment.items())
        (self.home / ".bashrc").write_text("".join(exports))
        write_program(self.bin / "ssh", _SSH % f"{Path(shutil.which('rsync')).parent}:/usr/bin:/bin")
        self.file.write_text(yaml.safe_dump(cluster_config({"module": "heads.OneHead"})))
        self.fail()

    def fail(self, *faults):
        """Each is (a part of a command, the status with which ssh ends in place of running it), once and in turn."""
        (self.folder / "faults").write_text(json.dumps(faults))

    def times_asked(self, part):
        return sum(part in command for command in (self.folder / "commands").read_text().splitlines())

    def files_with(self, text):
        return [path for path in self.home.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def write_program(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o755)


def cache_as_gated(encoder, name, hf_home):
    """Lay an encoder's files out as a download of `name` would, beside the user's token."""
    model = hf_home / "hub" / f"models--{name.replace('/', '--')}"
    shutil.copytree(encoder, model / "blobs")
    (model / "snapshots" / REVISION).mkdir(parents=True)
    for file in encoder.iterdir():
        (model / "snapshots" / REVISION / file.name).symlink_to(f"../../blobs/{file.name}")
    (model / "refs").mkdir()
    (model / "refs/main").write_text(REVISION)
    (hf_home / "token").write_text(TOKEN)
