"""Tiny causal checkpoints with random weights, written by stock transformers."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, Qwen2Config, Qwen2ForCausalLM

from tests.engine.models.toy import END, SIZES

FILL_MARKS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
_MERGES = [("Ċ", "Ġ"), ("ĊĠ", "Ġ"), ("u", "s"), ("us", "e"), ("Ġ", "x")]


def write(folder, layout, controls=()):
    """Returns the stock model and tokenizer."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, _MERGES)]
    tokenizer = Tokenizer(models.BPE({text: at for at, text in enumerate(pieces)}, _MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens([END, *controls])
    torch.manual_seed(0)
    kind, config = (LlamaForCausalLM, LlamaConfig) if layout == "llama" else (Qwen2ForCausalLM, Qwen2Config)
    model = kind(config(**SIZES, tie_word_embeddings=layout == "llama", initializer_range=0.2)).eval()
    for name, weight in model.named_parameters():
        if name.endswith(("bias", "norm.weight")):  # or leaving them out would go unseen
            weight.data += 0.3 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model, tokenizer
