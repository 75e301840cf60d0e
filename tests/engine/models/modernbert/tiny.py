"""A tiny ModernBERT with random weights."""

import functools

import torch

from spanfill.engine.models.modernbert.network import Shape

LAYERS, HIDDEN = 3, 32
SHAPE = Shape.of({"hidden_size": HIDDEN, "num_attention_heads": 2, "num_hidden_layers": LAYERS})


def random_weights(words):
    generator = torch.Generator().manual_seed(0)
    rows = {"Wqkv.weight": 3 * HIDDEN, "Wi.weight": 2 * HIDDEN, "tok_embeddings.weight": words}

    @functools.cache
    def read(name):
        if name.endswith(("norm.weight", "bias")):
            return torch.ones(words if name.endswith("bias") else HIDDEN)
        count = next((count for end, count in rows.items() if name.endswith(end)), HIDDEN)
        return (torch.randn(count, HIDDEN, generator=generator) / 4).half().float()

    return read
