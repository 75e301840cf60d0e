"""Replays a denoising step as a CUDA graph, so that it costs one launch and not a thousand.

torch.compile fuses the step, and the graph is recorded here. Its own "reduce-overhead" mode ties a graph
to the thread that recorded it, which rules out warming in the background.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

log = logging.getLogger(__name__)

# It reads no value back to the host, changes no input, and accepts inputs that are all zero.
TensorStep = Callable[..., tuple[Tensor, ...]]
Signature = tuple[tuple[tuple[int, ...], torch.dtype], ...]
Replay = Callable[[], tuple[Tensor, ...]]  # reruns a step on the tensors that it was recorded with
Recorder = Callable[[list[Tensor], threading.Lock], Replay]

LEAST_ROWS = 32  # fewer take as long on a GPU, which waits for the weights
LEAST_COLUMNS = 512  # the bucket of the default context and a filling
# Larger steps are bound by arithmetic, not launches, and their copies of the inputs would waste memory.
_MAX_INPUT_BYTES = 256 * 2**20
_MAX_BUFFER_BYTES = 2**30  # of all graphs together
_MAX_GRAPHS = 64
_THREAD_NAME = "spanfill-warm"
_one_recording = threading.Lock()  # torch allows one in a process


def bucket(size: int, least: int = 1) -> int:
    """The padded size. There are few of them, so that few graphs serve every request."""
    return max(least, 1 << (size - 1).bit_length())


def widened(cache: Tensor, columns: int) -> Tensor:
    """Pads [..., columns, head_size] to at least so many columns."""
    missing = columns - cache.shape[-2]
    return torch.nn.functional.pad(cache, (0, 0, 0, missing)) if missing > 0 else cache


def wait_until_warm() -> None:
    """Until every shape that was queued has been recorded."""
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join()


class CapturedStep:
    """Calls `step`. A shape runs eagerly until a background thread has recorded it."""

    def __init__(self, step: TensorStep, device: torch.device) -> None:
        self._step, self._device = step, device
        self._record = recorder_for(step, device)
        self._graphs: dict[Signature, tuple[list[Tensor], Replay]] = {}
        self._buffers: dict[object, Tensor] = {}  # graphs share the inputs whose shapes agree
        self._seen: set[Signature] = set()
        self._waiting: deque[Signature] = deque()
        self._worker: threading.Thread | None = None
        self._queue_lock, self._run_lock = threading.Lock(), threading.Lock()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        signature = _signature_of(inputs)
        with self._run_lock:
            if signature in self._graphs:
                buffers, replay = self._graphs[signature]
                for buffer, value in zip(buffers, inputs, strict=True):
                    buffer.copy_(value, non_blocking=True)
                return tuple(output.clone() for output in replay())  # the next replay overwrites them
            outputs = self.eagerly(*inputs)
        self.warm([signature])
        return outputs

    def eagerly(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self._step(*(value.to(self._device) for value in inputs))

    @property
    def graph_count(self) -> int:
        return len(self._graphs)

    def warm(self, signatures: Iterable[Signature]) -> None:
        """Returns at once."""
        with self._queue_lock:
            for signature in signatures if self._record else ():
                if signature not in self._seen and self._has_room_for(signature):
                    self._seen.add(signature)
                    self._waiting.append(signature)
            if self._waiting and self._worker is None:
                self._worker = threading.Thread(target=self._work, name=_THREAD_NAME, daemon=True)
                self._worker.start()

    def _has_room_for(self, signature: Signature) -> bool:
        buffers = {buffer for one in (*self._seen, signature) for buffer in enumerate(one)}
        fits = _bytes_of(kind for _, kind in buffers) <= _MAX_BUFFER_BYTES
        return fits and _bytes_of(signature) <= _MAX_INPUT_BYTES and len(self._seen) < _MAX_GRAPHS

    def _work(self) -> None:
        while True:
            with self._queue_lock:
                if not self._waiting or self._record is None:
                    self._worker = None
                    return
                signature, record = self._waiting.popleft(), self._record
            try:
                with torch.inference_mode():
                    buffers = [self._buffer(place, *kind) for place, kind in enumerate(signature)]
                    self._graphs[signature] = (buffers, record(buffers, self._run_lock))
            except Exception as error:  # a driver's or a compiler's failure must only cost speed
                log.warning("cannot record CUDA graphs, so new shapes run eagerly: %s", _first_line(error))
                self._record = None

    def _buffer(self, place: int, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        if (place, shape, dtype) not in self._buffers:
            self._buffers[place, shape, dtype] = torch.zeros(shape, dtype=dtype, device=self._device)
        return self._buffers[place, shape, dtype]


def recorder_for(step: TensorStep, device: torch.device) -> Recorder | None:
    return _CudaRecorder(step, device) if device.type == "cuda" else None


class _CudaRecorder:
    def __init__(self, step: TensorStep, device: torch.device) -> None:
        self._plain, self._device = step, device
        self._step: TensorStep = torch.compile(step, fullgraph=True)
        self._pool = torch.cuda.graph_pool_handle()
        # cuBLAS has a workspace for each stream, and a trial run may overlap with a replay.
        self._stream, self._trial_stream = torch.cuda.Stream(device), torch.cuda.Stream(device)

    def __call__(self, buffers: list[Tensor], run_lock: threading.Lock) -> Replay:
        with _one_recording, torch.cuda.device(self._device):
            self._compile_for(buffers)
            graph = torch.cuda.CUDAGraph()
            recording = torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local")
            with run_lock, recording:
                outputs = self._step(*buffers)

        def replay() -> tuple[Tensor, ...]:
            with torch.cuda.device(self._device):
                graph.replay()
            return outputs

        return replay

    def _compile_for(self, buffers: list[Tensor]) -> None:
        """The slow part, during which requests go on. They may be writing `buffers`, so it uses its own."""
        self._trial_stream.wait_stream(torch.cuda.current_stream())  # the weights may still be arriving
        with torch.cuda.stream(self._trial_stream):
            zeros = [torch.zeros_like(buffer) for buffer in buffers]
            try:
                self._step(*zeros)
            except Exception as error:  # no Triton or no C compiler; a graph of plain kernels still helps
                if self._step is self._plain:
                    raise
                log.warning("torch.compile failed, so the step is not fused: %s", _first_line(error))
                self._step = self._plain
            self._step(*zeros)
        self._trial_stream.synchronize()


def _signature_of(inputs: Iterable[Tensor]) -> Signature:
    return tuple((tuple(value.shape), value.dtype) for value in inputs)


def _bytes_of(kinds: Iterable[tuple[tuple[int, ...], torch.dtype]]) -> int:
    return sum(torch.Size(shape).numel() * dtype.itemsize for shape, dtype in kinds)


def _first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0] or type(error).__name__
