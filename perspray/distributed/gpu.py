"""Whether torch can use a GPU that Ray counts. Ray asks the driver or the cluster's file, and never torch."""

import os
import sys
import warnings

_LOGICAL_GPUS = "PERSPRAY_LOGICAL_GPUS"


def gpus_are_logical() -> bool:
    """In tests and simulations, Ray is told of GPUs that do not exist, and their workers train on a CPU."""
    return os.environ.get(_LOGICAL_GPUS) == "1"


def why_unusable() -> str | None:
    """None if a kernel runs. That takes some of the GPU's memory until this process ends."""
    import torch

    if sys.platform == "darwin":
        return "perspray trains on CUDA GPUs only, and not on Apple's"
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA"
    try:
        with warnings.catch_warnings():
            # The error that follows says the same.
            warnings.simplefilter("ignore")
            torch.ones(1, device="cuda").item()
    except Exception as error:
        return f"torch {torch.__version__}, for CUDA {torch.version.cuda}, says: {without_advice(error)}"
    return None


def cannot_use_gpu(host: str, reason: str) -> str:
    return (
        f"The GPU of the node {host} cannot be used: {reason}. Mend that node's driver or torch, and the same command "
        "resumes. To train on CPUs, use --set search.max_gpus=0"
    )


def without_advice(error: Exception) -> str:
    """torch follows a CUDA error with several lines on how to debug it."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def is_gpu_fault(error: Exception) -> bool:
    """Whether this process's CUDA context may be broken, as it is for good after an ECC error or an illegal access."""
    import torch

    if isinstance(error, torch.AcceleratorError):
        return True
    # cuBLAS and cuDNN report the same faults as a plain RuntimeError, but a broken context fails every later call.
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False
