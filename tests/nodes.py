"""A Ray cluster on loopback, with logical GPUs, whose worker nodes cannot see a given folder."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

from perspray.distributed.runtime import on_this_machine_only

SMALL = {"object_store_memory": 200 * 2**20, "memory": 4 * 2**30}
JOIN = f"""
import os, sys, time
from ray._private.node import Node
from ray._private.parameter import RayParams
assert not os.listdir(sys.argv[2])
ports = dict(node_manager_port=0, min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=None)
sockets = dict(raylet_socket_name=sys.argv[3] + "/raylet", plasma_store_socket_name=sys.argv[3] + "/store")
resources = dict(num_cpus=0, num_gpus=1, **{SMALL!r})
node = Node(RayParams(gcs_address=sys.argv[1], **resources, **ports, **sockets), head=False)
time.sleep(3600)
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
    return result


def descendants(pid, title=""):
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * (title in " ".join(process.cmdline()))
    return found


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


class Nodes:
    def __init__(self, address, hidden):
        self.address, self.hidden, self.live = address, str(hidden), []

    def add(self):
        hide = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        join = [sys.executable, "-c", JOIN, self.address, self.hidden, tempfile.mkdtemp(dir=Path.home())]
        self.live.append(subprocess.Popen([*hide, self.hidden, *join]))

    def remove(self):
        node = self.live.pop(0)
        kill([*descendants(node.pid), node])
        node.wait()

    def workers(self):
        return [each for node in self.live for each in descendants(node.pid, "RayTrainWorker")]


@contextlib.contextmanager
def cluster(hidden, workers):
    """A head with no CPU to spare, and `workers` nodes of one GPU each."""
    if subprocess.run("unshare --map-root-user --mount true", shell=True, capture_output=True).returncode:
        pytest.skip("hiding a folder from worker nodes needs Linux's mount namespaces")
    with on_this_machine_only(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERSPRAY_LOGICAL_GPUS", "1")
        head = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
        nodes = Nodes(head.address, hidden)
        try:
            for _ in range(workers):
                nodes.add()
            ray.init(head.address, log_to_driver=False)
            wait_for(lambda: ray.cluster_resources().get("GPU") == workers, 40)
            yield nodes
        finally:
            ray.shutdown()
            while nodes.live:
                nodes.remove()
            head.shutdown()
