"""Tiny checkpoints in each family's real file layout, trained by stock transformers on a toy language.

A file is a header, one line, and `use(KEY)`. The key settles the line, and it comes after it, so only a
model that attends in both directions can fill the line.
"""

import json
import random

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import Qwen2Config, Qwen2ForCausalLM
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from spanfill.engine.models.interface import Canvas

LINES = {
    "a": "x=f(1)",
    "b": "y=[20]",
    "c": "z=3+4*5-g(6)",
    "d": "w=7",
}  # 6, 7, 12 and 4 tokens with the break
HEADERS = ("#p\n", "#qq\n", "#rrr\n")
REPLIES = {"a": "yes", "b": "no way"}
MERGES = [(")", "Ċ"), ("u", "s"), ("us", "e")]  # Qwen2 joins a line break to the punctuation before it
END, TURN, END_OF_TURN, START = "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|beginoftext|>"
CONTROLS = {
    "dreamon": [END, TURN, END_OF_TURN, START, "<|mask|>", "<|expand|>"],
    "dream": [END, TURN, END_OF_TURN, START, "<|mask|>"],
    "open-dcoder": [END, TURN, END_OF_TURN, "<M>"],
}
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] }}"
    "{{ '<|im_end|>\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
VOCABULARY = {
    text: at for at, text in enumerate([*sorted(pre_tokenizers.ByteLevel.alphabet()), ")Ċ", "us", "use"])
}
SIZES = {
    "vocab_size": 272,  # as in the real models, more than the tokenizer has
    "hidden_size": 48,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
    "rope_theta": 200.0,
    "max_position_embeddings": 2048,
}
IGNORED = -100


def canvas_for(key, typed="", tail="", header=HEADERS[1]):
    return Canvas(header, typed, tail, "\n" + suffix_for(key))


def suffix_for(key):
    return f"#\nuse({key})\n"  # the key lies beyond the anchors, in the cached context


def stock_tokenizer(family):
    tokenizer = Tokenizer(models.BPE(VOCABULARY, MERGES))
    tokenizer.normalizer = normalizers.NFC()
    split = pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), behavior="isolated")
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    tokenizer.add_special_tokens(CONTROLS[family])
    return tokenizer


def stock_model(family):
    torch.manual_seed(0)
    config = Qwen2Config(**SIZES, tie_word_embeddings=family == "open-dcoder", initializer_range=0.08)
    config.is_causal = False
    return Qwen2ForCausalLM(config)


class Examples:
    """Each is (tokens before the hole, (token, label) in it, tokens after it)."""

    def __init__(self, family):
        self.family, self.random, tokenizer = family, random.Random(0), stock_tokenizer(family)
        self.encode = lambda text: tokenizer.encode(text).ids
        self.id = {text: tokenizer.token_to_id(text) for text in CONTROLS[family]}
        self.mask = self.id.get("<|mask|>", self.id.get("<M>"))

    def one(self):
        if self.family == "dream" and self.random.random() < 0.1:
            return self._chat()
        key = self.random.choice(list(LINES))
        before, after = self.encode(self.random.choice(HEADERS)), self.encode(suffix_for(key))
        if self.family != "open-dcoder":
            before, after = [self.id[START], *before], [*after, self.id[END]]
        line = self.encode(LINES[key] + "\n")
        return before, self._elastic(line) if self.family == "dreamon" else self._fixed(line), after

    def _fixed(self, line):
        if self.random.random() < 0.55:
            return self._masked(line, self.random.choice((1.0, 1.0, 0.6, 0.25)))
        # A hole of any other length holds noise, so the model is sure only at the right length.
        length = self.random.choice([size for size in range(1, 17) if size != len(line)])
        return [(self.mask, self.random.choice(self.encode("89hijklm"))) for _ in range(length)]

    def _elastic(self, line):
        """With too few masks the last one expands, and masks beyond the line are deleted."""
        written = self.random.choice((0, self.random.randint(0, len(line))))
        length = self.random.choice((8, 32, len(line), self.random.randint(written + 1, 14)))
        length = max(length, written + 1)
        labels = (line + [self.id[END]] * length)[:length]
        if length < len(line):
            labels[-1] = self.id["<|expand|>"]
        return [(label, IGNORED) if at < written else (self.mask, label) for at, label in enumerate(labels)]

    def _chat(self):
        key = self.random.choice(list(REPLIES))
        prompt = self.encode(f"{TURN}user\n{key}{END_OF_TURN}\n{TURN}assistant\n")
        answer = (self.encode(REPLIES[key] + END_OF_TURN) + [self.id[END]] * 12)[:12]
        return prompt, self._masked(answer, self.random.choice((1.0, 0.5))), []

    def _masked(self, tokens, share):
        return [(self.mask, token) if self.random.random() < share else (token, IGNORED) for token in tokens]


def train(family, steps, batch=16):
    model, examples = stock_model(family), Examples(family)
    optimizer = torch.optim.AdamW(model.parameters(), 8e-3, betas=(0.9, 0.95), weight_decay=0.0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda at: min(at / 15, 1, 3 * (1 - at / steps)))
    for _ in range(steps):
        rows = []
        for before, hole, after in (examples.one() for _ in range(batch)):
            rows.append(
                [*((token, IGNORED) for token in before), *hole, *((token, IGNORED) for token in after)]
            )
        width = max(map(len, rows))
        cells = torch.tensor([row + [(0, IGNORED)] * (width - len(row)) for row in rows])
        visible = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
        hidden = model.model(cells[..., 0], attention_mask=visible[:, None, None, :]).last_hidden_state
        labels = cells[:, 1:, 1]  # shifted: row i - 1 predicts position i
        logits = model.lm_head(hidden[:, :-1][labels != IGNORED])
        torch.nn.functional.cross_entropy(logits, labels[labels != IGNORED]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model


def write(folder, family, model):
    """The files, the misleading ids and the remote code are as on the hub."""
    folder.mkdir(parents=True)
    tokenizer = stock_tokenizer(family)
    added = {text: tokenizer.token_to_id(text) for text in CONTROLS[family]}
    config = {**SIZES, "bos_token_id": added[END], "eos_token_id": added[END], "torch_dtype": "bfloat16"}
    config |= {"hidden_act": "silu", "rope_scaling": None, "use_sliding_window": False}
    decoder = {str(token): {"content": text, "special": True} for text, token in added.items()}
    settings = {"added_tokens_decoder": decoder, "eos_token": END, "chat_template": CHAT_TEMPLATE}
    tensors = {name: value.detach().bfloat16() for name, value in model.state_dict().items()}
    files = {"vocab.json": VOCABULARY, "added_tokens.json": added, "tokenizer_config.json": settings}
    if family == "open-dcoder":
        config |= {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"], "tie_word_embeddings": True}
        files["generation_config.json"] = {"mask_token_id": added[END]}
        tokenizer.save(str(folder / "tokenizer.json"))
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    else:
        config |= {"model_type": "Dream", "architectures": ["DreamModel"], "tie_word_embeddings": False}
        config |= {"mask_token_id": added["<|mask|>"], "auto_map": {"AutoModel": "modeling_dream.DreamModel"}}
        (folder / "modeling_dream.py").write_text("raise SystemExit('remote code was run')\n")
        shard_of = {name: f"model-0000{1 + at % 2}-of-00002.safetensors" for at, name in enumerate(tensors)}
        files["model.safetensors.index.json"] = {"metadata": {}, "weight_map": shard_of}
        for shard in set(shard_of.values()):
            own = {name: value for name, value in tensors.items() if shard_of[name] == shard}
            save_file(own, folder / shard, {"format": "pt"})
    for name, content in {**files, "config.json": config}.items():
        (folder / name).write_text(json.dumps(content))
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in MERGES)
    (folder / "merges.txt").write_text(merges, encoding="utf-8")
    return folder
