"""Runs any causal model that transformers knows. It takes seconds to import.

The cache is one static tensor. On an accelerator, passes are padded to a few shapes, each a CUDA graph.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from spanfill.engine.errors import ModelError
from spanfill.engine.models.devices.graphs import CapturedStep, Signature
from spanfill.engine.models.devices.hardware import first_line
from spanfill.engine.models.devices.padding import (
    LEAST_ROWS,
    attention_bias,
    bucket,
    context_bucket,
    filled,
    widened,
)
from spanfill.engine.models.interface import IsCancelled, never, stop_if
from spanfill.engine.models.supply.checkpoint import Checkpoint

_USUAL_ROWS = (32, 64, 128)
_USUAL_COLUMNS = (512, 1024, 1536, 2048)  # a prompt passes through each on its way to the default context
_MOST_DEVIATION = 0.05  # of the logits' spread. Rounding to bf16 gives about 0.01


def load_stock_model(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> Any:
    """transformers gets the tensors and our choice of attention, so it fetches nothing else."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    tensors = {name: checkpoint.read(name) for name in checkpoint.sizes}
    load = functools.partial(
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].from_pretrained,
        None,
        config=config,
        state_dict=tensors,
        dtype=dtype,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    try:
        model, report = load(attn_implementation="sdpa")
    except ValueError:  # the layout has no fused attention
        model, report = load(attn_implementation="eager")
    # transformers would fill these with random numbers.
    if unfit := sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]):
        raise checkpoint.damaged("config.json", f"the weights have no {unfit[0]} of the size that it needs")
    return model.to(device).eval()


class StockNetwork:
    chunk_tokens = 32  # a key waits for a whole run

    def __init__(self, model: Any, name: str, padded: bool) -> None:
        """Raises ModelError for a model that cannot run a tree of tokens."""
        self._cache: Tensor
        self._padded, config = padded, model.config.get_text_config()
        # Our mask stands in for the model's own, so a prompt has to fit in any sliding window.
        limits = (getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window"))
        self.positions: int = min(filter(None, limits), default=2048)
        self.step = CapturedStep(functools.partial(causal_step, model), model.device)
        try:
            self._try_out(model)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, torch.OutOfMemoryError):
                raise
            raise ModelError(
                f"the model {name} cannot be a partner: it does not take an attention mask and a cache of "
                f"keys and values ({first_line(error)}). Serve it and set `endpoint` instead"
            ) from error
        if padded:
            self.step.warm(self._signature(rows, size) for rows in _USUAL_ROWS for size in _USUAL_COLUMNS)

    @torch.inference_mode()
    def run(
        self, tokens: Sequence[int], positions: Sequence[int], visible: Tensor, cancelled: IsCancelled = never
    ) -> Tensor:
        """Gives the logits already, since layouts differ in what they do after the last layer."""
        stop_if(cancelled)
        own, kept = len(tokens), visible.shape[1] - len(tokens)
        rows, columns = (bucket(own, LEAST_ROWS), context_bucket(kept)) if self._padded else (own, kept)
        self._cache = widened(self._cache, context_bucket(kept + rows))
        mask = torch.zeros(rows, columns + rows, dtype=torch.bool)
        mask[:own, :kept], mask[:own, columns : columns + own] = visible[:, :kept], visible[:, kept:]
        # A model with learnt positions has no row for a later one.
        places = torch.tensor([filled(positions, rows)]).clamp(max=self.positions - 1)
        written = torch.arange(kept, kept + rows).to(self._cache.device)  # later, it would wait for the step
        logits, added = self.step(
            torch.tensor([filled(tokens, rows)]), places, mask, self._cache[..., :columns, :]
        )
        self._cache[..., written, :] = added
        return logits[:own]

    def logits(self, hidden: Tensor) -> Tensor:
        return hidden.float()

    @torch.inference_mode()
    def _try_out(self, model: Any) -> None:
        """Learns the cache's shape. Then a token that the mask hides must leave the later ones unchanged."""
        plain = model(torch.tensor([[10, 20, 30]], device=model.device), use_cache=True)
        self._cache = _stacked(plain.cache, 3)
        self.run([10, 40], [0, 1], torch.ones(2, 2, dtype=torch.bool).tril())
        masked = self.run([20, 30], [1, 2], torch.tensor([[1, 0, 1, 0], [1, 0, 1, 1]], dtype=torch.bool))
        expected = plain.logits[0, 1:].float()
        if not (masked - expected).abs().mean() <= _MOST_DEVIATION * expected.std():
            raise ValueError("a hidden token changed its output")

    def _signature(self, rows: int, columns: int) -> Signature:
        cache = (*self._cache.shape[:-2], columns, self._cache.shape[-1])
        numbers = ((1, rows), torch.long)
        return (numbers, numbers, ((rows, columns + rows), torch.bool), (cache, self._cache.dtype))


def causal_step(
    model: Any, tokens: Tensor, positions: Tensor, mask: Tensor, cache: Tensor
) -> tuple[Tensor, Tensor]:
    """The unit that is captured. Returns the logits, and the rows' own part of a cache.

    `cache` is [layers, 2 (keys and values), 1, heads, columns, head_size].
    """
    layers = transformers.Cache(layers=[_CachedLayer(*layer) for layer in cache])
    bias = attention_bias(mask, model.dtype)[None, None]
    output = model(tokens, attention_mask=bias, position_ids=positions, cache=layers, use_cache=True)
    return output.logits[0], _stacked(layers, tokens.shape[1])


class _CachedLayer(transformers.DynamicLayer):  # type: ignore[misc]
    """Starts from views of our static cache, without copying them."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        super().__init__()
        self.keys, self.values, self.is_initialized = keys, values, True


def _stacked(cache: Any, rows: int) -> Tensor:
    """The last `rows` columns of one of transformers' caches."""
    parts = [part[..., -rows:, :] for layer in cache.layers for part in (layer.keys, layer.values)]
    return torch.unflatten(torch.stack(parts), 0, (-1, 2))
