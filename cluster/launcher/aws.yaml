# A cluster on EC2, for `ray up`. Fill in everything that starts with YOUR. See docs/deploying.md.
cluster_name: inkmill
auth_mode: token  # `ray up` copies this machine's token to the nodes, and makes one if there is none.
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: true  # `ray down` then keeps the head's disk, which holds MLflow's data.
  # Ray makes this group with two rules: SSH from anywhere, and everything from the group itself.
  security_group: {GroupName: inkmill}

auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REPOSITORY:cpu
  container_name: inkmill
  run_options:
    - --ulimit nofile=65536:65536
    - --env INKMILL_STORAGE=s3://YOUR-BUCKET/inkmill

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # Its cores are kept for the jobs' drivers and MLflow.
    node_config:
      <<: &machine
        ImageId: YOUR-AMI  # Ubuntu with Docker, NVIDIA's container toolkit and a driver for CUDA 13.
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: YOUR-HEAD-PROFILE}  # The bucket, EC2, and iam:PassRole for the workers' role.
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {}  # Ray asks EC2 for the cores, the GPUs and their type.
    docker:
      worker_image: YOUR-REPOSITORY:cuda
      worker_run_options: [--gpus all]
    node_config:
      <<: *machine
      InstanceType: g6.xlarge
      IamInstanceProfile: &worker {Name: YOUR-WORKER-PROFILE}  # The bucket.
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {}
    node_config:
      <<: *machine
      InstanceType: c7i.2xlarge
      IamInstanceProfile: *worker

initialization_commands: []  # For a private repository, `docker login` here with the node's role.
setup_commands: []  # Ray's default ones would install into the image.

# A command that starts with `docker` runs on the host. MLflow has no login: only the security group guards it.
head_setup_commands:
  - >-
    docker start mlflow 2>/dev/null ||
    docker run --detach --name mlflow --restart unless-stopped --network host --volume mlflow:/var/lib/mlflow
    --env MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false "$(docker inspect --format '{{.Config.Image}}' inkmill)"
    mlflow server --host=0.0.0.0 --port=5000 --workers=2
    --backend-store-uri=sqlite:////var/lib/mlflow/mlflow.db --artifacts-destination=/var/lib/mlflow/artifacts

head_start_ray_commands:
  - ray stop
  - >-
    MLFLOW_TRACKING_URI="http://$(hostname -I | cut -d ' ' -f 1):5000"
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - MLFLOW_TRACKING_URI="http://$RAY_HEAD_IP:5000" ray start --address="$RAY_HEAD_IP:6379"
