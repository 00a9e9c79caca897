"""Whether a piece of work runs on the GPU."""

import ctypes
import functools
import logging
import os
import sys
from pathlib import Path

from gpukit._errors import DeviceError, InputError

DEVICES = ("auto", "cpu", "gpu")
OLDEST_CAPABILITY = 75
_NVIDIA_PCI_VENDOR = "0x10de"

# What the GPU must save to be worth it, in seconds: importing CuPy and making a context, or only a few launches.
_COLD_START = 1.5
_WARM_START = 0.002

log = logging.getLogger(__name__)


def use_gpu(device: str, task: str, cpu_seconds: float) -> bool:
    """Settle `device` for one task and log the choice. `cpu_seconds` is a rough wall time for the CPU path."""
    if device not in DEVICES:
        raise InputError(f"Unknown device {device!r}. Choose from: {', '.join(DEVICES)}.")
    reason = "as asked"
    if device == "gpu":
        require_gpu()
    if device == "auto":
        if cpu_seconds < (_WARM_START if "cupy" in sys.modules else _COLD_START):
            device, reason = "cpu", "too little work to repay starting a GPU"
        elif problem := gpu_problem():
            device, reason = "cpu", problem
        else:
            device, reason = "gpu", "enough work to repay it"
    log.info("%s: on the %s (%s)", task, device.upper(), reason)
    if device == "gpu":
        _log_cards()
    return device == "gpu"


def require_gpu() -> None:
    if problem := gpu_problem():
        raise DeviceError(f"The GPU cannot be used: {problem}. Mend that, or choose the device 'cpu' or 'auto'.")


def driver_cuda_version() -> int | None:
    """The newest major version of CUDA that the NVIDIA driver runs; None without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000 or None


@functools.cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, with the remedy; None if one can."""
    try:
        import cupy
    except ImportError:
        version = driver_cuda_version()
        if version is None:
            if _nvidia_card_present():
                return "an NVIDIA card is present without its driver; install driver 525 or later"
            return "no NVIDIA driver was found"
        if version < 12:
            return f"the NVIDIA driver runs CUDA {version}; install driver 525 or later"
        return f"CuPy is missing or broken; install gpukit with its extra `cuda{min(version, 13)}`"
    try:
        if not gpu_ids():
            return "no visible card has compute capability 7.5 or later"
        cupy.cuda.nvrtc.getVersion()
    except RuntimeError as error:
        return f"CUDA reports '{str(error).strip()}'; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    return None


def gpu_ids() -> list[int]:
    """The cards that share the work: every usable one, or those in `GPUKIT_GPUS`, where one may be named twice."""
    import cupy

    visible = range(cupy.cuda.runtime.getDeviceCount())
    usable = [card for card in visible if int(cupy.cuda.Device(card).compute_capability) >= OLDEST_CAPABILITY]
    if not (named := os.environ.get("GPUKIT_GPUS")):
        return usable
    cards = [card.strip() for card in named.split(",")]
    if not set(cards) <= set(map(str, usable)):
        raise InputError(f"GPUKIT_GPUS is {named!r}, but the usable cards are numbered {usable}.")
    return list(map(int, cards))


def describe_gpus() -> list[str]:
    """One line for each usable card."""
    import cupy

    lines = []
    for card in gpu_ids():
        facts = cupy.cuda.runtime.getDeviceProperties(card)
        lines.append(
            f"GPU {card}: {facts['name'].decode()}, {facts['totalGlobalMem'] / 2**30:.0f} GiB, "
            f"compute capability {facts['major']}.{facts['minor']}, CuPy {cupy.__version__}"
        )
    return lines


@functools.cache
def _log_cards() -> None:
    for line in describe_gpus():
        log.info("%s", line)


def _nvidia_card_present() -> bool:
    return any(file.read_text().strip() == _NVIDIA_PCI_VENDOR for file in Path("/sys/bus/pci/devices").glob("*/vendor"))
