# One image for Ray's nodes and for MLflow. From the checkout's root:
#   docker build -f cluster/Dockerfile -t inkmill:cpu .
#   docker build -f cluster/Dockerfile -t inkmill:cuda --build-arg TORCH=cu132 .
# PyTorch's wheels bring the CUDA libraries, so both have the same base.
FROM python:3.14-slim AS base

FROM base AS installer
RUN pip install --no-cache-dir uv

FROM base
# A RayService's probes call wget. The cluster launcher copies files with rsync, and reaches the workers by SSH.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# A value of uv's --torch-backend.
ARG TORCH=cpu
# Every node of a cluster must have the same version.
ARG RAY=2.61.0
# No virtual environment: the launcher's login shell would drop it from PATH. Its autoscaler needs boto3.
RUN --mount=from=installer,source=/usr/local/bin/uv,target=/usr/local/bin/uv \
    --mount=source=pyproject.toml,target=/src/pyproject.toml \
    uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH" \
    --requirements /src/pyproject.toml "ray==$RAY" boto3
RUN --mount=from=installer,source=/usr/local/bin/uv,target=/usr/local/bin/uv \
    --mount=target=/src \
    uv pip install --system --no-cache --compile-bytecode --no-deps /src \
    && mkdir /opt/inkmill \
    && ln -s "$(python -I -c 'from inkmill.launch import APPLICATION; print(APPLICATION)')" /opt/inkmill/app

# The launcher mounts files of the host's first user, who is 1000 too. Docker would make these two folders as root.
RUN useradd --create-home --uid 1000 --user-group --shell /bin/bash inkmill \
    && install --directory --owner inkmill --group inkmill /home/inkmill/.ray /var/lib/mlflow
USER 1000:1000
WORKDIR /home/inkmill

# Serve imports `serving.service` from here.
ENV PYTHONPATH=/opt/inkmill/app
# A job that is stopped has this long to save.
ENV RAY_JOB_STOP_WAIT_TIME_S=300
# Some hosts mount NVIDIA's driver here, and leave it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV HOME=/home/inkmill \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    MLFLOW_DISABLE_AGENT_HINT=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""

CMD ["inkmill", "--help"]
