# ray up cluster.yaml
# A CPU head and spot GPU workers on AWS. Run it from the root of this checkout; docs/cluster.md says what to fill in.
cluster_name: perspray
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 3
auth_mode: token

provider:
  type: aws
  region: us-east-1
  # Terminate idle nodes: a stopped one still pays for its disk.
  cache_stopped_nodes: false
  security_group:
    GroupName: perspray
    IpPermissions:
      - IpProtocol: tcp
        FromPort: 22
        ToPort: 22
        IpRanges:
          - CidrIp: 203.0.113.1/32  # FILL IN: your own address

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No fine-tune runs here.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &image ami-00000000000000000  # FILL IN: an Ubuntu image with the NVIDIA driver, in your region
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
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/perspray: .
rsync_exclude: ["**/.git", "**/.venv"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update -qq && sudo apt-get install -y -qq python3-venv
  - python3 -m venv ~/uv && ~/uv/bin/pip install --quiet uv
  - test -d ~/venv || ~/uv/bin/uv venv --python 3.11 ~/venv
  - ~/uv/bin/uv pip install --python ~/venv --constraint ~/perspray/constraints.txt --editable ~/perspray boto3
  - >-
    grep -q PERSPRAY_EXPERIMENT ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH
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
