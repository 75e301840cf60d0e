"""Tells from a checkpoint's small files which kind of model it is, or why it cannot run. Imports no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanfill.engine.errors import ModelError
from spanfill.engine.models.supply.catalog import MODELS, PARTNERS, known_model


@dataclass(frozen=True)
class Family:
    """Tokens are given as text, and their ids come from the tokenizer's files.

    config.json and generation_config.json are not to be trusted: DreamOn's names the end token as the
    start, and Open-dCoder's names it as the mask.
    """

    name: str
    architecture: str
    mask: str
    shift: int = 0  # the prediction for position i is in output row i - shift
    start: str = ""  # with `end`, it frames the canvas; without it there is no frame
    end: str = ""
    expand: str = ""  # a model that has it sets its own length; `end` inside a hole then means delete
    max_positions: int = 2048


END_OF_TEXT = "<|endoftext|>"
MODERNBERT = Family("ModernBERT", "modernbert", "[MASK]", 0, "[CLS]", "[SEP]", max_positions=8192)
DREAMON = Family("DreamOn", "qwen2", "<|mask|>", 1, "<|beginoftext|>", END_OF_TEXT, "<|expand|>")
DREAM = Family("Dream", "qwen2", "<|mask|>", 1, "<|beginoftext|>", END_OF_TEXT)
OPEN_DCODER = Family("Open-dCoder", "qwen2", "<M>", 1, "", END_OF_TEXT)

_AS_PARTNER = "to use such a model, give it as `partner`, or serve it and set `endpoint`"
_BLOCKWISE = "it writes block by block, so a hole cannot see the code after it"
_REFUSALS = {
    "stablediffcoder": _BLOCKWISE,
    "sdar": _BLOCKWISE,
    "llada2": _BLOCKWISE,
    "diffusion_gemma": "it has no mask token, so it cannot fill a hole in place",
    "llada": "it is on the Llama layout, and only the Qwen2 and ModernBERT layouts are implemented",
    "a2d": "its logits are not shifted, and its files do not say whether it attends block by block",
}


def family_of(folder: Path, model: str) -> Family:
    """`model` is what the user called it."""
    config = read_json(folder / "config.json", model)
    kind = str(config.get("model_type", "")).lower()
    classes = str(config.get("architectures", "")).lower()

    def refusal(reason: str) -> ModelError:
        names = ", ".join(row.name for row in MODELS)
        return ModelError(f"the model {model} is not supported: {reason}. These are: {names}")

    if kind == MODERNBERT.architecture:
        return MODERNBERT
    for sign, reason in _REFUSALS.items():
        if sign in kind or sign in classes:
            raise refusal(reason)
    if kind == "llama":
        raise refusal(f"it is on the Llama layout, so it looks autoregressive ({_AS_PARTNER})")
    if kind not in ("dream", "dreamon", "qwen2"):
        raise refusal(
            f"its model_type is {kind!r}, and only the Qwen2 and ModernBERT layouts are implemented"
        )
    if reason := _unimplemented(config):
        raise refusal(reason)
    tokens = added_tokens(folder, model)
    for family in (OPEN_DCODER,) if kind == "qwen2" else (DREAMON, DREAM):
        if all(text in tokens for text in (family.mask, family.start, family.end, family.expand) if text):
            return family
    if kind == "qwen2":
        raise refusal(
            f"its tokenizer has no {OPEN_DCODER.mask} mask token, so it looks autoregressive ({_AS_PARTNER})"
        )
    raise refusal(f"its tokenizer lacks one of {DREAM.mask}, {DREAM.start} and {DREAM.end}")


def require_causal(folder: Path, model: str) -> None:
    """Raises ModelError unless the checkpoint can be a partner."""
    if reason := _why_not_causal(folder, model):
        names = ", ".join(row.name for row in PARTNERS)
        raise ModelError(f"the model {model} cannot be a partner: {reason}. These can: {names}")


def require_supported(folder: Path, model: str) -> None:
    """As a denoiser or as a partner."""
    if _why_not_causal(folder, model):
        family_of(folder, model)


def _why_not_causal(folder: Path, model: str) -> str:
    config = read_json(folder / "config.json", model)
    kind, classes = config.get("model_type"), str(config.get("architectures", "")).lower()
    if kind not in ("llama", "qwen2"):
        return f"its model_type is {kind!r}, and a partner is a causal model on the Llama or Qwen2 layout"
    tokens = added_tokens(folder, model)
    if OPEN_DCODER.mask in tokens or any(sign in classes for sign in _REFUSALS):
        return "it is a diffusion model"
    whole = folder / "tokenizer.json"
    splitter = read_json(whole, model).get("pre_tokenizer") if whole.exists() else None
    if END_OF_TEXT not in tokens or "ByteLevel" not in str(splitter):
        return f"it needs a byte-level tokenizer.json with the token {END_OF_TEXT}"
    if config.get("attention_bias") or config.get("mlp_bias") or config.get("hidden_act", "silu") != "silu":
        return "its layers have biases or an activation that are not implemented"
    return _unimplemented(config)


def _unimplemented(config: dict[str, Any]) -> str:
    if config.get("quantization_config"):
        return "its weights are quantized"
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default" or config.get("use_sliding_window"):
        return "it uses scaled positions or sliding-window attention"
    return ""


def added_tokens(folder: Path, model: str) -> dict[str, int]:
    """The control tokens. Each of three files may hold them."""
    settings, added, whole = (
        read_json(folder / name, model) if (folder / name).exists() else {}
        for name in ("tokenizer_config.json", "added_tokens.json", "tokenizer.json")
    )
    try:
        tokens = {
            token["content"]: int(id_) for id_, token in settings.get("added_tokens_decoder", {}).items()
        }
        tokens |= {text: int(id_) for text, id_ in added.items()}
        return tokens | {token["content"]: int(token["id"]) for token in whole.get("added_tokens", ())}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(folder / "tokenizer_config.json", model, repr(error)) from error


def read_json(path: Path, model: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path, model, error) from error


def damaged(path: Path, model: str, cause: object) -> ModelError:
    is_folder = not known_model(model) and Path(model).expanduser().is_dir()
    remedy = "copy the checkpoint again" if is_folder else f"run `spanfill models pull {model}` to mend it"
    return ModelError(f"{path} is damaged ({cause}): {remedy}")
