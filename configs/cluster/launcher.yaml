# Ray's cluster launcher, for machines that you can reach by SSH. See docs/clusters.md.
#
#   pip wheel --no-deps --wheel-dir dist .
#   ray up configs/cluster/launcher.yaml
cluster_name: mlhl

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  # `ray up` copies this key to the head, which needs it to start the workers.
  ssh_private_key: ~/.ssh/mlhl-cluster

file_mounts:
  ~/mlhl-dist: ./dist

# Every machine needs the same release of Python 3.14, down to the patch number.
setup_commands:
  - python3.14 -m venv ~/mlhl-env
  - ~/mlhl-env/bin/pip install "$(ls ~/mlhl-dist/mlhl-*.whl | tail -n 1)[cluster]"
  - grep -q mlhl-env ~/.bashrc || echo 'export PATH=~/mlhl-env/bin:$PATH' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
