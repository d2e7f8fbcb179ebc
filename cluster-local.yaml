# RAY_UP_enable_autoscaler_v2=0 ray up cluster-local.yaml
# Machines of your own, which you reach by SSH. Run it from the root of this checkout; see docs/cluster.md.
cluster_name: perspray
auth_mode: token
min_workers: 2  # FILL IN: both are the number of worker_ips
max_workers: 2

provider:
  type: local
  head_ip: 192.0.2.10  # FILL IN
  worker_ips: [192.0.2.11, 192.0.2.12]  # FILL IN

auth:
  ssh_user: ubuntu  # FILL IN
  ssh_private_key: ~/.ssh/perspray  # FILL IN: a key for this cluster alone, since the head gets a copy

# Named one by one, so that no data in the checkout goes with them.
file_mounts:
  ~/perspray/perspray: perspray
  ~/perspray/experiments: experiments
  ~/perspray/pyproject.toml: pyproject.toml
  ~/perspray/constraints.txt: constraints.txt
  ~/perspray/README.md: README.md
  ~/perspray/LICENSE: LICENSE

setup_commands:
  - python3 -m venv ~/perspray/uv && ~/perspray/uv/bin/pip install --quiet --upgrade uv
  # Ray refuses a node whose Python differs from the head's, even in the last number.
  - >-
    python=3.14.8; test "$(~/perspray/venv/bin/python -V 2>/dev/null)" = "Python $python" ||
    ~/perspray/uv/bin/uv venv --clear --python $python ~/perspray/venv
  - >-
    ~/perspray/uv/bin/uv pip install --python ~/perspray/venv --constraint ~/perspray/constraints.txt
    --editable ~/perspray
  - >-
    grep -q perspray/venv ~/.bashrc || echo 'export PATH=~/perspray/venv/bin:$PATH
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
    PERSPRAY_EXPERIMENT=~/perspray/experiments/epic-cluster.yaml' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
