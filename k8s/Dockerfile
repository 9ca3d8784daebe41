# From the repository's root:
#   docker build -f k8s/Dockerfile -t farreach:cpu .
#   docker build -f k8s/Dockerfile -t farreach:cuda --build-arg TORCH=cu130 .
# PyTorch's CUDA wheels bring their own libraries, so both start from the same base.
FROM python:3.11-slim-bookworm

# EGL and OSMesa render without a display, and a worker without a GPU takes the latter. Triton
# compiles with gcc, against the base's Python headers. KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        gcc libc6-dev libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0 libosmesa6 wget \
    && rm -rf /var/lib/apt/lists/*

# On a GPU node, NVIDIA's container toolkit then mounts the driver's EGL beside CUDA.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
# GKE mounts the driver here instead, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    PATH="${PATH}:/usr/local/nvidia/bin"

ARG TORCH=cpu
# Into the system's Python: KubeRay may start Ray from a login shell, which resets PATH.
RUN --mount=type=bind,target=/src,rw \
    pip install --no-cache-dir "uv==0.9.*" \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "${TORCH}" \
        --constraint /src/constraints.txt "/src[hdf5,minari,mlflow,onnx,pandas,s3,tensorboard,video,wandb]" \
    && pip uninstall --yes uv

# Without this file, Ray asks the cloud's metadata service where it runs.
RUN useradd --create-home --uid 1000 farreach \
    && echo '{}' > /home/farreach/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0
USER 1000:1000
WORKDIR /home/farreach
CMD ["farreach", "--help"]
