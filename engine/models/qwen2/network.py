"""Qwen2's forward pass, with attention in both directions and an optional cache of the context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from spanfill.engine.models.devices.linear import frozen_linear
from spanfill.engine.models.modernbert.network import rotate, rotation_by

PADDING = -1  # the position of a row or a cached column that is only there to fill a bucket


@dataclass(frozen=True)
class Qwen2Shape:
    vocabulary: int
    hidden_size: int
    mlp_size: int
    layers: int
    heads: int
    key_heads: int
    rope_theta: float
    norm_eps: float
    tied_head: bool

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Qwen2Shape":
        """From config.json, as transformers 4 or 5 wrote it."""
        return cls(
            int(config["vocab_size"]),
            int(config["hidden_size"]),
            int(config["intermediate_size"]),
            int(config["num_hidden_layers"]),
            int(config["num_attention_heads"]),
            int(config.get("num_key_value_heads") or config["num_attention_heads"]),
            float((config.get("rope_parameters") or config).get("rope_theta", 10_000)),
            float(config.get("rms_norm_eps", 1e-6)),
            bool(config.get("tie_word_embeddings", False)),
        )

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.heads

    @property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        """The name and size of every tensor that a checkpoint of this shape holds."""
        hidden, keys = self.hidden_size, self.key_heads * self.head_size
        layer: dict[str, tuple[int, ...]] = {
            "input_layernorm.weight": (hidden,),
            "post_attention_layernorm.weight": (hidden,),
            "self_attn.o_proj.weight": (hidden, hidden),
            "mlp.gate_proj.weight": (self.mlp_size, hidden),
            "mlp.up_proj.weight": (self.mlp_size, hidden),
            "mlp.down_proj.weight": (hidden, self.mlp_size),
        }
        for name, size in (("q", hidden), ("k", keys), ("v", keys)):
            layer |= {f"self_attn.{name}_proj.weight": (size, hidden), f"self_attn.{name}_proj.bias": (size,)}
        sizes = {f"model.layers.{i}.{name}": size for i in range(self.layers) for name, size in layer.items()}
        sizes |= {"model.embed_tokens.weight": (self.vocabulary, hidden), "model.norm.weight": (hidden,)}
        return sizes if self.tied_head else sizes | {"lm_head.weight": (self.vocabulary, hidden)}

    @property
    def parameters(self) -> int:
        return sum(torch.Size(size).numel() for size in self.tensors.values())


class _LayerWeights:
    def __init__(self, load: Callable[..., Tensor], name: str) -> None:
        self.attention_norm = load(f"{name}.input_layernorm.weight")
        self.mlp_norm = load(f"{name}.post_attention_layernorm.weight")
        self.to_qkv = frozen_linear(load(*(f"{name}.self_attn.{part}_proj.weight" for part in "qkv")))
        self.qkv_bias = load(*(f"{name}.self_attn.{part}_proj.bias" for part in "qkv"))
        self.from_heads = frozen_linear(load(f"{name}.self_attn.o_proj.weight"))
        self.widen = frozen_linear(load(f"{name}.mlp.gate_proj.weight", f"{name}.mlp.up_proj.weight"))
        self.narrow = frozen_linear(load(f"{name}.mlp.down_proj.weight"))


class Qwen2:
    def __init__(
        self, shape: Qwen2Shape, read: Callable[[str], Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        """`read` gives a checkpoint's tensor by name."""
        self.shape, self.device, self.dtype = shape, device, dtype

        def load(*names: str) -> Tensor:
            return torch.cat([read(name) for name in names]).to(device, dtype)

        self._embeddings = load("model.embed_tokens.weight")
        self._layers = [_LayerWeights(load, f"model.layers.{layer}") for layer in range(shape.layers)]
        self._final_norm = load("model.norm.weight")
        self._head = frozen_linear(self._embeddings if shape.tied_head else load("lm_head.weight"))
        exponents = torch.arange(0, shape.head_size, 2, device=device) / shape.head_size
        self._frequencies = shape.rope_theta**-exponents

    def transform(
        self, tokens: Tensor, positions: Tensor, cache: Tensor | None = None, kept: list[Tensor] | None = None
    ) -> Tensor:
        """The last hidden states of `tokens` [lanes, rows], as [lanes, rows, hidden_size].

        `cache` is [lanes, layers, 2 * key_heads, columns, head_size]: keys, then values. `positions` is
        [lanes, columns + rows]. Cached keys are not yet rotated, so a hole can grow between them.
        `kept` receives the rows' own keys and values, one tensor a layer.
        """
        shape, (lanes, rows) = self.shape, tokens.shape
        rotation = rotation_by(positions[:, None, :, None].float() * self._frequencies, self.dtype)
        row_rotation = (rotation[0][:, :, -rows:], rotation[1][:, :, -rows:])
        visible = (positions != PADDING)[:, None, None, :]
        hidden = self._embeddings[tokens]
        for index, layer in enumerate(self._layers):
            qkv = layer.to_qkv(self._norm(hidden, layer.attention_norm)) + layer.qkv_bias
            heads = qkv.view(lanes, rows, -1, shape.head_size).transpose(1, 2)
            query, keys_values = heads.split((shape.heads, 2 * shape.key_heads), dim=1)
            if kept is not None:
                kept.append(keys_values.contiguous())
            if cache is not None:
                keys_values = torch.cat((cache[:, index], keys_values), dim=2)
            key, value = keys_values.chunk(2, dim=1)
            # Queries that share a key head become extra rows: the fused kernels take a mask only that way.
            grouped = rotate(query, row_rotation).reshape(lanes, shape.key_heads, -1, shape.head_size)
            attended = functional.scaled_dot_product_attention(grouped, rotate(key, rotation), value, visible)
            attended = attended.reshape(lanes, shape.heads, rows, -1).transpose(1, 2)
            hidden = hidden + layer.from_heads(attended.reshape(lanes, rows, -1))
            gate, signal = layer.widen(self._norm(hidden, layer.mlp_norm)).chunk(2, dim=-1)
            hidden = hidden + layer.narrow(functional.silu(gate) * signal)
        return hidden

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(self._norm(hidden, self._final_norm)).float()

    def _norm(self, hidden: Tensor, weight: Tensor) -> Tensor:
        normed = functional.rms_norm(hidden.float(), weight.shape, None, self.shape.norm_eps)
        return normed.to(self.dtype) * weight
