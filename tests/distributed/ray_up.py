"""The real `ray up`, a submitted sweep whose connection is cut, and `ray down`, against two sshd on loopback.

    sudo .venv/bin/python tests/distributed/ray_up.py [COMMAND...]

It needs Linux, sshd and rsync, and the demo's encoder in the cache. Everything runs in network and process
namespaces of its own, and each node in a process namespace within those, since `ray stop` kills by name.
COMMAND, such as a browser on the dashboard at 127.0.0.1:8265, is run during the sweep.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
HEAD, WORKER = "127.0.0.2", "127.0.0.3"
OWN_PROCESSES = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
SWITCHES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "HF_HUB_OFFLINE": "1",
    "PERSPRAY_LOGICAL_GPUS": "1",
}
# `ray start --address` refuses the loopback switch, and without the switch it looks outwards for its address.
JOIN = f"""
from ray._private import ray_constants, services
from ray.scripts import scripts
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_: "{WORKER}"
scripts.main()
"""


def start_node(work, address):
    home = work / address
    home.mkdir()
    exports = SWITCHES | {"PATH": f"{BIN}:/usr/bin:/bin", "RAY_TMPDIR": home}
    (home / ".bashrc").write_text("".join(f"export {name}={value}\n" for name, value in exports.items()))
    (home / "join.py").write_text(JOIN)
    options = {
        "ListenAddress": address,
        "HostKey": work / "key",
        "AuthorizedKeysFile": work / "key.pub",
        "StrictModes": "no",
        "UsePAM": "no",
        "PidFile": "none",
    }
    arguments = [f"-o{name}={value}" for name, value in options.items()]
    # ssh takes a home from the password file alone.
    (home / "passwd").write_text(Path("/etc/passwd").read_text().replace(":/root:", f":{home}:"))
    moved_in = ["sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"', home / "passwd"]
    return subprocess.Popen([*OWN_PROCESSES, *moved_in, "/usr/sbin/sshd", "-D", "-f", "/dev/null", *arguments])


def cluster_file(work):
    """cluster-local.yaml with these nodes, and this environment in place of the one that it would install."""
    config = yaml.safe_load((ROOT / "cluster-local.yaml").read_text())
    config["provider"] |= {"head_ip": HEAD, "worker_ips": [WORKER]}
    config |= {"min_workers": 1, "max_workers": 1, "setup_commands": ["test -f ~/perspray/pyproject.toml"]}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": str(work / "key")}
    small = "--object-store-memory=500000000"
    config["head_start_ray_commands"][1] += f" --node-ip-address={HEAD} --num-cpus=0 {small}"
    join = config["worker_start_ray_commands"][1].replace("ray ", "python ~/join.py ", 1)
    ports = "--min-worker-port=20000 --max-worker-port=21000 --dashboard-agent-listen-port=0"
    config["worker_start_ray_commands"][1] = f"{join} --node-ip-address={WORKER} --num-gpus=2 {small} {ports}"
    (work / "cluster.yaml").write_text(yaml.safe_dump(config))
    return work / "cluster.yaml"


def named(name):
    return [each for each in psutil.process_iter() if each.name() == name and each.status() != "zombie"]


def main(work, during):
    from perspray.demo import synthetic_corpus
    from perspray.study.encoders import locate

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / "key"], check=True)
    Path("/run/sshd").mkdir(exist_ok=True)
    shutil.copytree(locate("google/bert_uncased_L-2_H-128_A-2"), work / "encoder")
    synthetic_corpus().to_csv(work / "labels.csv", index=False)
    for address in HEAD, WORKER:
        start_node(work, address)
    os.environ |= SWITCHES | {"HOME": str(work), "RAY_TMPDIR": str(work), "RAY_UP_enable_autoscaler_v2": "0"}
    cluster, out, quiet = cluster_file(work), work / "run", {"cwd": ROOT, "stdin": subprocess.DEVNULL}
    subprocess.run([BIN / "ray", "up", "--yes", "--no-config-cache", cluster], check=True, **quiet)

    settings = [
        f"encoders={work / 'encoder'}",
        "search.max_gpus=2",
        "training.layout=joint",
        "groupings=[everyone, clusters]",
    ]
    command = [BIN / "perspray", "sweep", work / "labels.csv", "--cluster", cluster, "--out", out]
    sweep = subprocess.Popen(command + [part for each in settings for part in ("--set", each)], **quiet)
    while not list(work.glob(f"{HEAD}/.perspray/*/run/fine-tunes/*.npz")):
        assert sweep.poll() is None, "the sweep ended before it had trained anything"
        time.sleep(1)
    connections = [each for each in psutil.Process(sweep.pid).children(recursive=True) if each.name() == "ssh"]
    assert connections
    for connection in connections:
        connection.kill()
    if during:
        subprocess.run(during, check=False)
    assert sweep.wait(600) == 0

    assert len(named("raylet")) == 2
    subprocess.run([BIN / "ray", "down", "--yes", cluster], check=True, **quiet)
    assert not named("gcs_server")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["fine_tunes"] == {"trained": 12, "reused": 0}
    assert yaml.safe_load((out / "winner.yaml").read_text())["data"]["path"] == str(work / "labels.csv")
    subprocess.run([BIN / "perspray", "predict", out, work / "labels.csv", "--out", work / "new.csv"], check=True)
    print("ray up, the submitted sweep and ray down all worked.")


if __name__ == "__main__":
    if os.getpid() != 1:
        os.execvp("unshare", [*OWN_PROCESSES, "--net", sys.executable, *sys.argv])
    with tempfile.TemporaryDirectory(prefix="up", ignore_cleanup_errors=True) as folder:
        main(Path(folder), sys.argv[1:])
