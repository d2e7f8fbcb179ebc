# ray up cluster.yaml
# A CPU head and spot GPU workers on AWS. Run it from the root of this checkout; docs/cluster.md says what to fill in.
cluster_name: perspray
max_workers: 8
# No lower than max_workers, so that all workers boot together.
upscaling_speed: 8
idle_timeout_minutes: 3
auth_mode: token

provider:
  type: aws
  region: us-east-1  # FILL IN
  # Terminate idle nodes: a stopped one still pays for its disk.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No fine-tune runs here.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &image ami-00000000000000000  # FILL IN: Ubuntu with NVIDIA's driver 580 or later, in your region
      # Any group that Ray makes itself opens SSH to the world.
      SecurityGroupIds: &groups [sg-00000000000000000]  # FILL IN
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      SecurityGroupIds: *groups
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

# Named one by one, so that no data in the checkout goes with them.
file_mounts:
  ~/perspray/perspray: perspray
  ~/perspray/experiments: experiments
  ~/perspray/pyproject.toml: pyproject.toml
  ~/perspray/constraints.txt: constraints.txt
  ~/perspray/README.md: README.md
  ~/perspray/LICENSE: LICENSE

setup_commands:
  # torch's wheel is for CUDA 13. The head has the workers' image, so an old driver ends `ray up` before a GPU is billed.
  - >-
    driver=$(modinfo -F version nvidia 2>/dev/null | cut -d. -f1); test "${driver:-580}" -ge 580 ||
    { echo "This image has NVIDIA's driver $driver, and torch needs 580 or later. Choose another ImageId."; false; }
  # A new machine is busy with its own updates. `update` cannot be told to wait for its lock, so it is tried again.
  - for try in $(seq 60); do sudo apt-get update -qq && break; sleep 10; done
  - >-
    sudo env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv < /dev/null
  - python3 -m venv ~/perspray/uv && ~/perspray/uv/bin/pip install --quiet --upgrade uv
  # Ray refuses a node whose Python differs from the head's, even in the last number.
  - >-
    python=3.14.8; test "$(~/perspray/venv/bin/python -V 2>/dev/null)" = "Python $python" ||
    ~/perspray/uv/bin/uv venv --clear --python $python ~/perspray/venv
  - >-
    ~/perspray/uv/bin/uv pip install --python ~/perspray/venv --constraint ~/perspray/constraints.txt
    --editable ~/perspray boto3
  - >-
    grep -q perspray/venv ~/.bashrc || echo 'export PATH=~/perspray/venv/bin:$PATH
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
    PERSPRAY_EXPERIMENT=~/perspray/experiments/epic-cluster.yaml' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
