"""Chat with an instruction-tuned checkpoint: its template, then masks to the length of the longest reply."""

import re
from pathlib import Path

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from spanfill.engine.errors import InputError
from spanfill.engine.models.causal.vocabulary import CausalVocabulary
from spanfill.engine.models.interface import ChatMessage, ChatRequest, CutOff
from spanfill.engine.models.qwen2.jobs import Decoding, Frame
from spanfill.engine.models.qwen2.sampler import Rules, Unmasker
from spanfill.engine.models.qwen2.tokenizer import Qwen2Vocabulary
from spanfill.engine.models.supply.catalog import known_model
from spanfill.engine.models.supply.checkpoint import Checkpoint
from spanfill.engine.models.supply.families import read_json

_END_OF_TURN = "<|im_end|>"
_DOUBT, _REFRESH_AFTER = 0.1, 32  # see `Rules`; chosen, and not tried on real weights


def chat_template(checkpoint: Checkpoint) -> jinja2.Template | None:
    """None unless the model is instruction-tuned. Base models inherit a template, so only the name tells."""
    known, folder = known_model(checkpoint.name), checkpoint.folder
    if not (known.can_chat if known else "instruct" in Path(checkpoint.name).name.lower()):
        return None
    file, settings = folder / "chat_template.jinja", folder / "tokenizer_config.json"
    source = None
    if file.exists():
        source = file.read_text(encoding="utf-8", errors="replace")
    elif settings.exists():
        source = read_json(settings, checkpoint.name).get("chat_template")
    if not isinstance(source, str):
        return None
    try:
        return ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(source)
    except jinja2.TemplateError as error:
        raise checkpoint.damaged(file.name if file.exists() else settings.name, error) from error


def prompt_tokens(
    template: jinja2.Template,
    vocabulary: Qwen2Vocabulary | CausalVocabulary,
    messages: tuple[ChatMessage, ...],
) -> list[int]:
    """Only the template can write a control token: it is rendered round stand-ins for the messages."""
    if not messages or any(message.role not in ("system", "user", "assistant") for message in messages):
        raise InputError("a chat needs at least one message, each with the role system, user or assistant")
    stand_ins = [{"role": message.role, "content": f"\0{at}\0"} for at, message in enumerate(messages)]
    text_of = {token: text for text, token in vocabulary.added.items()}
    frame = {"bos_token": text_of[vocabulary.start], "eos_token": text_of[vocabulary.stop]}
    try:
        rendered = template.render(messages=stand_ins, add_generation_prompt=True, **frame)
    except jinja2.TemplateError as error:
        raise InputError(f"the model's chat template refuses these messages: {error}") from error
    controls = "|".join(map(re.escape, sorted(vocabulary.added, key=len, reverse=True)))
    tokens = []
    for part in re.split(f"({controls})", rendered):
        text = re.sub("\0([0-9]+)\0", lambda match: messages[int(match[1])].content, part)
        plain = text.encode(errors="replace").decode()  # only lone surrogates: a message keeps its NULs
        tokens += [vocabulary.added[part]] if part in vocabulary.added else vocabulary.encode(plain)
    return tokens


def reply(
    prompt: list[int], request: ChatRequest, vocabulary: Qwen2Vocabulary, positions: int
) -> Decoding[str]:
    if len(prompt) >= positions:
        raise InputError(f"the messages take {len(prompt)} tokens, and the model's context holds {positions}")
    enders = (vocabulary.stop, vocabulary.added.get(_END_OF_TURN, vocabulary.stop))
    rules = Rules(_DOUBT, _REFRESH_AFTER, enders=enders, temperature=request.temperature, seed=request.seed)
    unmasker = Unmasker(vocabulary, rules)
    frame = Frame(tuple(prompt[:-1]), tuple(prompt[-1:]))
    blank = unmasker.blank(frame, min(request.max_tokens, positions - len(prompt)))
    sketch = yield from unmasker.run(blank, gives_up=lambda _: False)
    if request.draft and len(sketch.slots) == len(blank.slots):  # an ender would have removed slots
        raise CutOff
    return vocabulary.decode(sketch.slots).decode(errors="replace")
