"""`python -m autoscaling FOLDER COMMAND...`: run COMMAND beside a head with Ray's real autoscaler and no worker.

It ends once every worker has been terminated again. It refuses to run but as the first process of its own namespaces,
and Ray ends with it.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml
from heads import cluster_config
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)

MACHINES = 2
_STORE_BYTES = 200 * 2**20


class BootTogether(FakeMultiNodeProvider):
    """No machine comes up until all have been asked for, so a sweep that waits for one before the next gets none."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._asked = []

    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        with self.lock:
            self._asked += [(node_config, tags, 1, resources, labels)] * count
            if len(self._asked) >= MACHINES:
                while self._asked:
                    super().create_node_with_resources_and_labels(*self._asked.pop())
                    _record("up")

    def terminate_node(self, node_id):
        super().terminate_node(node_id)
        _record("down")


def _record(event):
    with (Path.home() / "machines").open("a") as log:
        print(event, file=log)


def main(home, command):
    assert os.getpid() == 1 and not any(each.isup for each in psutil.net_if_stats().values())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    gpu = {"CPU": 1, "GPU": 1, "object_store_memory": _STORE_BYTES}
    config = cluster_config(
        {"module": "autoscaling.BootTogether", "disable_node_updaters": True, "disable_launch_config_check": True},
        max_workers=MACHINES,
        upscaling_speed=MACHINES,
        idle_timeout_minutes=3,
        head_node_type=FAKE_HEAD_NODE_TYPE,
        available_node_types={
            FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": gpu, "node_config": {}, "min_workers": 0, "max_workers": MACHINES},
        },
    )
    # As after `ray up`. This file also keeps Ray from asking the metadata addresses.
    file = home / "ray_bootstrap_config.yaml"
    file.write_text(yaml.safe_dump(config))
    start = (
        "source ~/.bashrc && ray get-auth-token --generate && RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=1 "
        f"AUTOSCALER_UPDATE_INTERVAL_S=1 RAY_CLOUD_INSTANCE_ID={FAKE_HEAD_NODE_ID} RAY_AUTH_MODE=token "
        f"ray start --head --num-cpus=0 --num-gpus=0 --object-store-memory={_STORE_BYTES} --disable-usage-stats "
        "--dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml"
    )
    subprocess.run(["bash", "-c", start], env={"HOME": str(home)}, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(command, check=True)
    # The autoscaler reads its file at every turn. Until now, a machine had to outlast the start of Ray Train.
    file.with_suffix(".new").write_text(yaml.safe_dump(config | {"idle_timeout_minutes": 0.02}))
    file.with_suffix(".new").replace(file)
    deadline = time.monotonic() + 60
    while (events := (home / "machines").read_text().split()).count("down") < events.count("up"):
        assert time.monotonic() < deadline, "the sweep has ended, and its machines stay up"
        time.sleep(0.2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
