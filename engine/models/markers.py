"""The prompt in which each family of left-to-right models expects a hole."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from spanfill.engine.models.interface import Canvas

PREFIX_FIRST = "{prefix}{above}{suffix}{below}{middle}"
SUFFIX_FIRST = "{suffix}{below}{prefix}{above}{middle}"
_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Markers:
    models: str  # a pattern for the names of the models that use them
    prefix: str
    suffix: str
    middle: str
    ends: tuple[str, ...]  # every token that ends a filling, the usual one first
    layout: str = PREFIX_FIRST
    # For a family that was trained on whole repositories:
    repository: str = ""  # the mark before the repository's name
    file: str = ""  # the mark before a file's path
    repository_layout: str = ""  # `{files}` stands for the other files

    @property
    def is_suffix_first(self) -> bool:
        return self.layout.startswith("{suffix}")

    def names(self, model: str) -> bool:
        return bool(re.search(self.models, model, re.IGNORECASE))

    def parts(
        self, above: str, below: str, path: str = "", files: Sequence[tuple[str, str]] = ()
    ) -> Iterator[tuple[str, bool]]:
        """The prompt's pieces, each with whether it is a mark and not text.

        `files` are (path, text). They and `path` are left out for a family with no repository format.
        """
        marks = {name: getattr(self, name) for name in ("prefix", "suffix", "middle", "repository", "file")}
        texts = {"above": above, "below": below, "path": path}
        layout = self.repository_layout if self.repository_layout and (path or files) else self.layout
        for place, piece in enumerate(_FIELD.split(layout)):
            if place % 2 == 0:
                yield from [(piece, False)] * bool(piece)
            elif piece == "files":
                for name, text in files:
                    yield from ((self.file, True), (f"{name}\n{text.rstrip()}\n", False))
            else:
                yield (marks[piece], True) if piece in marks else (texts[piece], False)

    def prompt(self, above: str, below: str, path: str = "", files: Sequence[tuple[str, str]] = ()) -> str:
        parts = self.parts(above, below, path, files)
        return "".join(text if is_mark else self.defused(text) for text, is_mark in parts)

    def defused(self, text: str) -> str:
        """Puts a space into each mark that the code spells, so that a server does not read it as one."""
        for mark in filter(
            None, (self.prefix, self.suffix, self.middle, *self.ends, self.repository, self.file)
        ):
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
        return text


_BARRED = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
_BARE = ("<fim_prefix>", "<fim_suffix>", "<fim_middle>")

# github.com/QwenLM/Qwen3-Coder: the README and issue 343
QWEN = Markers(
    r"qwen.*coder",
    *_BARRED,
    ends=("<|endoftext|>", "<|fim_pad|>", "<|file_sep|>", "<|repo_name|>", "<|im_end|>"),
    repository="<|repo_name|>",
    file="<|file_sep|>",
    repository_layout="{repository}project\n{files}{file}{path}\n" + PREFIX_FIRST,
)
# github.com/bigcode-project/starcoder2, issue 10
STARCODER2 = Markers(
    r"star-?coder-?2",
    *_BARE,
    ends=("<file_sep>", "<|endoftext|>"),
    repository="<repo_name>",
    file="<file_sep>",
    repository_layout="{repository}project{files}{file}{prefix}{path}\n{above}{suffix}{below}{middle}",
)
STARCODER = Markers(r"star-?coder|stable-?code", *_BARE, ends=("<|endoftext|>",))
# The model card of JetBrains/Mellum-4b-base. Only its name tells it from StarCoder.
MELLUM = Markers(
    r"mellum",
    *_BARE,
    ends=("<|endoftext|>", "<filename>"),
    layout=SUFFIX_FIRST,
    file="<filename>",
    repository_layout="{files}{file}{path}\n" + SUFFIX_FIRST,
)
SEED_CODER = Markers(
    r"seed-?coder",
    "<[fim-prefix]>",
    "<[fim-suffix]>",
    "<[fim-middle]>",
    ("<[end▁of▁sentence]>",),
    SUFFIX_FIRST,
)
GRANITE = Markers(r"granite-?4", *_BARRED, ends=("<|end_of_text|>", "<|fim_pad|>", "<|filename|>"))
GRANITE_3 = Markers(r"granite", *_BARE, ends=("<|end_of_text|>", "<|endoftext|>"))  # and Granite Code
CODE_GEMMA = Markers(r"codegemma", *_BARRED, ends=("<|file_separator|>", "<eos>", "<|fim_prefix|>"))
CODE_LLAMA = Markers(
    r"code-?llama", "<PRE>", "<SUF>", "<MID>", ("<EOT>",), "{prefix} {above} {suffix}{below} {middle}"
)
DEEPSEEK = Markers(
    r"deepseek-?coder",
    "<｜fim▁begin｜>",
    "<｜fim▁hole｜>",
    "<｜fim▁end｜>",
    ("<｜end▁of▁sentence｜>", "<|EOT|>"),
)
CODESTRAL = Markers(
    r"codestral", "[PREFIX]", "[SUFFIX]", "[MIDDLE]", ("</s>",), "{suffix}{below}{prefix}{above}"
)
GLM = Markers(r"glm-?4\.[5-9]", "<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>", ("<|endoftext|>",))
FAMILIES = (
    *(QWEN, STARCODER2, STARCODER, MELLUM, SEED_CODER, GRANITE, GRANITE_3),
    *(CODE_GEMMA, CODE_LLAMA, DEEPSEEK, CODESTRAL, GLM),
)


def under_comments(canvas: Canvas) -> str:
    """The passages, for a model with no repository format. A comment names each file."""
    mark = canvas.line_comment
    others = "".join(f"{mark} {one.path}\n{one.text}\n\n" for one in canvas.passages)
    return others and f"{others}{mark} {canvas.path}\n"


def markers_for(name: str, tokens: Container[str]) -> Markers | None:
    """The family whose marks are among a model's `tokens`.

    Of families with the same spelling, the model's name picks one, or else their usual end token does.
    """
    spelt = (family for family in FAMILIES if family.suffix in tokens)
    return max(spelt, key=lambda one: (one.names(name), one.ends[0] in tokens), default=None)


def markers_by_name(name: str) -> Markers | None:
    """For a server that does not show its tokenizer."""
    return next((family for family in FAMILIES if family.names(name)), None)
