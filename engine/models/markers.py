"""The marks with which each family of left-to-right models has a hole written into one prompt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Markers:
    models: str  # a pattern for the names of the models that use them
    prefix: str
    suffix: str
    middle: str
    ends: tuple[str, ...] = ()  # of a filling, besides the model's own; at most 3, as servers take 4 stops
    layout: str = "{prefix}{above}{suffix}{below}{middle}"

    def prompt(self, above: str, below: str) -> str:
        marks = {"prefix": self.prefix, "suffix": self.suffix, "middle": self.middle}
        return self.layout.format(above=self.defused(above), below=self.defused(below), **marks)

    def defused(self, text: str) -> str:
        """Code that spells a mark must not be read as one."""
        for mark in (self.prefix, self.suffix, self.middle, *self.ends):
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
        return text


QWEN = Markers(
    r"qwen.*coder|codegemma",
    "<|fim_prefix|>",
    "<|fim_suffix|>",
    "<|fim_middle|>",
    ("<|endoftext|>", "<|file_sep|>", "<|file_separator|>"),
)
STARCODER = Markers(
    r"star-?coder|stable-?code",
    "<fim_prefix>",
    "<fim_suffix>",
    "<fim_middle>",
    ("<|endoftext|>", "<file_sep>"),
)
CODE_LLAMA = Markers(
    r"code-?llama", "<PRE>", "<SUF>", "<MID>", ("<EOT>",), "{prefix} {above} {suffix}{below} {middle}"
)
DEEPSEEK = Markers(r"deepseek-?coder", "<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>", ("<|EOT|>",))
CODESTRAL = Markers(r"codestral", "[PREFIX]", "[SUFFIX]", "[MIDDLE]", (), "{suffix}{below}{prefix}{above}")
GLM = Markers(r"glm-?4\.[5-9]", "<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>", ("<|endoftext|>",))
FAMILIES = (QWEN, STARCODER, CODE_LLAMA, DEEPSEEK, CODESTRAL, GLM)
