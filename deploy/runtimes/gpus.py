"""Which of this machine's GPUs torch can use. It counts some on which CUDA cannot start."""

import logging
import re
from functools import cache

import torch

from farreach.core.errors import InputError

logger = logging.getLogger(__name__)


def usable_gpus(device: str) -> int:
    """For a value of `learners.device`. If CUDA fails, `auto` has none, and `cuda` is refused."""
    present = 0 if device == "cpu" else torch.cuda.device_count()  # which asks NVML, and not CUDA
    if not present or (failure := _failure(present)) is None:
        return present
    problem = f"This machine has a GPU, but CUDA cannot start: {failure}."
    remedy = "Update NVIDIA's driver, or install a build of torch that suits it and the GPU"
    if device == "cuda":
        raise InputError(f"{problem} {remedy}, or set learners.device=cpu.")
    _warn_once(f"{problem} Learners run on the CPU. {remedy}.")
    return 0


def _failure(present: int) -> str | None:
    try:
        torch.cuda.init()  # opens no context, so it takes none of a GPU's memory
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".")
    built = [int(each) for each in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    for index in range(present if built else 0):
        major, minor = torch.cuda.get_device_capability(index)
        if 10 * major + minor < min(built):
            return f"this build of torch has no kernels for compute capability {major}.{minor}"
    return None


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
