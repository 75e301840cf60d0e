"""Tiny causal checkpoints with random weights, written by stock transformers."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM

from tests.engine.models.toy import END, SIZES

FILL_MARKS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
_ODDITIES = {"qwen3": {"head_dim": 16}, "granite": {"logits_scaling": 4.0, "residual_multiplier": 0.5}}
_MERGES = [("Ċ", "Ġ"), ("ĊĠ", "Ġ"), ("u", "s"), ("us", "e"), ("Ġ", "x")]


def write(folder, layout, controls=(), **settings):
    """Returns the stock model and tokenizer."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, _MERGES)]
    tokenizer = Tokenizer(models.BPE({text: at for at, text in enumerate(pieces)}, _MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens([END, *controls])
    model = stock_model(layout, **settings)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model, tokenizer


def stock_model(layout, **settings):
    torch.manual_seed(0)
    usual = {"tie_word_embeddings": layout == "llama", "initializer_range": 0.2}
    config = AutoConfig.for_model(layout, **SIZES | usual | _ODDITIES.get(layout, {}) | settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, weight in model.named_parameters():
        if name.endswith(("bias", "norm.weight")):  # or leaving them out would go unseen
            weight.data += 0.3 * torch.randn_like(weight)
    return model
