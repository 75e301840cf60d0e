"""Chooses the device, the number type and the thread count, and watches memory."""

import contextlib
import ctypes
import gc
import os
import sys
import threading
import warnings
from collections.abc import Iterator

import psutil
import torch

from spanfill.engine.errors import ModelError
from spanfill.engine.models.interface import OutOfMemory, Progress, no_progress
from spanfill.engine.models.supply.catalog import in_gigabytes

_CORES = torch.get_num_threads()  # torch starts with one thread a physical core
_MEMORY_ADVICE = "close other programs, or choose a smaller model"
_apple_gpu_lock = threading.RLock()


def choose_device(name: str = "auto", progress: Progress = no_progress) -> torch.device:
    """`auto` is the CPU, with one notice, if the accelerator cannot run a kernel. A named device must."""
    device = _named_device(name)
    if fault := _kernel_fault(device):
        if name != "auto":
            raise ModelError(fault)
        progress("notice", f"using the CPU, because {fault}", None)
        return torch.device("cpu")
    if device.type == "cuda":
        torch.backends.cuda.enable_cudnn_sdp(False)  # it would stall at each new shape, to plan for it
    return device


def _kernel_fault(device: torch.device) -> str:
    """torch calls a GPU available even if its build has no code for that generation of cards."""
    if device.type == "cpu":
        return ""
    try:
        with exclusive_use(device), warnings.catch_warnings(action="ignore"):  # torch warns of the same fault
            square = torch.ones(8, 8, device=device)
            (square @ square).sum().item()
    except Exception as error:  # a driver's errors have no one class
        advice = "free its memory" if _is_out_of_memory(error) else "install a build of torch for this GPU"
        return f"torch {torch.__version__} cannot run a kernel on {device} ({first_line(error)}): {advice}"
    return ""


def _named_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind, found in present.items() if found]
    if name == "auto":
        return torch.device(usable[0])
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind not in usable or (index and not (index.isdecimal() and int(index) < count)):
        raise ModelError(f"the device {name!r} is not available; this machine has {', '.join(usable)}")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def choose_dtype(device: torch.device) -> torch.dtype:
    """bf16 only where the hardware multiplies it natively: emulated, it is slower than float32.

    The choice follows the instruction set and not a timing, so that a machine always gives the same output.
    """
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = cpu_has("avx512_bf16") and torch.backends.mkldnn.is_available()
    return torch.bfloat16 if native else torch.float32


def cpu_has(*features: str) -> bool:
    """Whether the processor has any of these instruction sets, named as in `torch.cpu.get_capabilities`."""
    return any(torch.cpu.get_capabilities().get(feature) for feature in features)


def exclusive_use(device: torch.device | str) -> contextlib.AbstractContextManager[object]:
    """Hold this around all work on a device. Two threads that use Apple's GPU at once kill the process.

    See https://github.com/pytorch/pytorch/issues/197805. Other devices need no lock.
    """
    return _apple_gpu_lock if str(device).startswith("mps") else contextlib.nullcontext()


def use_threads(count: int = 0) -> None:
    """0 means OMP_NUM_THREADS if that is set, else all cores but one, so that the editor keeps one."""
    if not count and "OMP_NUM_THREADS" in os.environ:
        return
    torch.set_num_threads(count or max(2, _CORES - 1))


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return int(psutil.virtual_memory().total)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        ours_to_reuse = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + ours_to_reuse)
    return int(psutil.virtual_memory().available)


def used_memory(device: torch.device) -> int:
    """By this process, in main memory and on the device."""
    release_memory()
    on_device = torch.cuda.memory_allocated(device) if device.type == "cuda" else 0
    on_device += torch.mps.current_allocated_memory() if device.type == "mps" else 0
    return int(psutil.Process().memory_info().rss + on_device)


def require_memory(name: str, needed: int, device: torch.device) -> None:
    """Checked beforehand: when main memory runs out, the system kills a process and raises nothing."""
    if needed > (free := free_memory(device)):
        sizes = f"needs {in_gigabytes(needed)} of memory, and {device} has {in_gigabytes(free)} free"
        raise OutOfMemory(f"{name} {sizes}: {_MEMORY_ADVICE}")


@contextlib.contextmanager
def reporting_out_of_memory(name: str, device: torch.device | str) -> Iterator[None]:
    """Runs a load or a pass, with exclusive use of the device if it needs that."""
    try:
        with exclusive_use(device):
            yield
    except (MemoryError, RuntimeError) as error:
        if not _is_out_of_memory(error):
            raise
        error.__traceback__ = None  # its frames hold the tensors that have to be freed
        raise OutOfMemory(f"{name} ran out of memory on {device}: {_MEMORY_ADVICE}") from None


def _is_out_of_memory(error: Exception) -> bool:
    """Each backend of torch has its own way to say it."""
    signs = ("out of memory", "can't allocate memory", "alloc_failed")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0] or type(error).__name__


def release_memory() -> None:
    """Gives back to the system what dropped models held."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc would keep hundreds of megabytes that a load has freed
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        with exclusive_use("mps"):
            torch.mps.empty_cache()
