"""Chooses how much context a model reads, from how fast this machine encodes it."""

import platform
import timeit

import torch

from spanfill.engine.models.modernbert.network import Encoder
from spanfill.engine.models.supply.records import recall, remember

WINDOWS = (1024, 640, 384)  # tokens
# Chosen, not fitted.
_SLOWEST_SECONDS = 3.0  # for a context pass. It runs ahead of the user, who starts on a narrow window
_TIMED_TOKENS = 96
_TOPIC = "window"


def window_for(encoder: Encoder) -> int:
    """Measured once for each model, processor and thread count, so that the answers stay the same."""
    if encoder.device.type != "cpu":
        return WINDOWS[0]
    processor = f"{platform.node()} {platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    model = f"{type(encoder).__name__} {encoder.shape.hidden_size} x {len(encoder.shape.is_local)}"
    key = f"{model}, {processor}, {torch.get_num_threads()} threads"
    if (window := recall(_TOPIC).get(key)) not in WINDOWS:
        with torch.inference_mode():  # the least time is kept, since other programs can only add to it
            seconds = min(timeit.repeat(lambda: encoder.cache([0] * _TIMED_TOKENS), number=1, repeat=2))
        quick = (size for size in WINDOWS if size * seconds / _TIMED_TOKENS <= _SLOWEST_SECONDS)
        remember(_TOPIC, key, window := next(quick, WINDOWS[-1]))
    return int(window)
