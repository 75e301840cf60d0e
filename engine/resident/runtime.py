"""All that the host needs of torch. It is imported on first use, so that the engine answers at once."""

import gc
import os

import psutil

from spanfill.engine.models.interface import Denoiser, ModelChoice, Progress

_RESERVE_BYTES = 3 << 30  # the largest model that a CPU runs well, and room for the user's own programs


def limit_spinning() -> None:
    """Call it before torch is imported. Its threads otherwise spin for milliseconds after each kernel.

    That takes the cores from ONNX Runtime's threads, and on a busy machine from the thread that they await.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def import_for_good() -> None:
    """For a process of our own. Looking for garbage in what torch defines is a fifth of its import."""
    gc.disable()
    try:
        import spanfill.engine.models.supply.loader  # noqa: F401

        gc.freeze()
    finally:
        gc.enable()


class Runtime:
    def __init__(self) -> None:
        limit_spinning()

    def load(self, choice: ModelChoice, progress: Progress) -> Denoiser:
        from spanfill.engine.models.supply.loader import load_denoiser

        return load_denoiser(choice, progress)

    def use_threads(self, count: int) -> None:
        from spanfill.engine.models.devices.hardware import use_threads

        use_threads(count)

    def release_memory(self) -> None:
        from spanfill.engine.models.devices.hardware import release_memory

        release_memory()

    def memory_is_short(self) -> bool:
        """Main memory has to be watched: when it runs out the system kills a process, and raises nothing."""
        return psutil.virtual_memory().available < _RESERVE_BYTES
