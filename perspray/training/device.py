"""What this machine can train on."""

import ctypes
import platform
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

from perspray.training.spec import Device

# M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD of mallopt(3). A pad of 64 MB keeps a thread's empty heaps too.
_KEEP_FREED_MEMORY = {-1: 2**31 - 1, -2: 2**26, -3: 2**25}


def find_device(precision: Literal["auto", "fp32", "bf16"] = "auto", use_gpu: bool = True) -> Device:
    """CUDA if there is a GPU. `auto` is bf16 only where the hardware computes in it: emulated, it is the slower."""
    cuda = use_gpu and torch.cuda.is_available()
    if precision == "auto":
        cpu = torch.cpu.get_capabilities()
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if cuda
            else cpu.get("avx512_bf16") or cpu.get("amx_bf16")
        )
        precision = "bf16" if native else "fp32"
    return Device("cuda" if cuda else "cpu", precision)


def describe(device: Device) -> str:
    """The processor's name, as its maker gives it."""
    if device.kind == "cuda":
        return torch.cuda.get_device_name()
    cpu = torch.cpu.get_capabilities()
    return f"{cpu.get('cpu_name') or cpu['architecture']} ({torch.backends.cpu.get_cpu_capability()})"


def dedicate_process(threads: int) -> None:
    """Set up a process that does nothing but train.

    glibc would hand a step's gradients and activations back to the kernel, and the next step would fault them in.
    """
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        for option, size in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(option, size)


def gpu_memory() -> int:
    return int(torch.cuda.get_device_properties().total_memory)


def autocast(device: Device) -> AbstractContextManager[Any]:
    return torch.autocast(device.kind, torch.bfloat16, enabled=device.precision == "bf16")
