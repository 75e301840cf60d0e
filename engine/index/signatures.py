"""Shapes signatures and their documentation, as text, for a slot of few tokens."""

import re

_MAX_CHARACTERS = 160  # the adapter was trained on none longer
_MAX_COMMENT_LINES = 30
_LINE_COMMENT = re.compile(r"\s(?:#|//)\s.*")
_COMMENT_LINE = re.compile(r"\s*(?://|/\*|\*|--|#(?:\s|$))")
_ANNOTATION_LINE = re.compile(r"\s*(?:@|#?\[)")
_BRACKETED = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_ANNOTATION = re.compile(rf"(?<=\w): (?:[\w.|'\" ]|{_BRACKETED})+?(?=[,)]| =)")
_NESTED = re.compile(rf"{_BRACKETED}|<[^()]*?>+|\([^()]*\)")
_OPTIONAL = re.compile(r"^(?:&?(?:mut )?self|cls|void|/)?$|^\*|[=?]|\.\.\.")
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|\d{1,2}|[!-~]{1,2}(?<!\w)|\S")


def one_line(signature: str) -> str:
    """The canvas is cut between lines, so a signature on one line arrives whole or not at all."""
    if "\n" in signature:
        signature = re.sub(r"(?<=[(\[])\s+|,?\s+(?=[)\]])", "", _LINE_COMMENT.sub("", signature))
    signature = " ".join(signature.split())
    if len(signature) > _MAX_CHARACTERS and signature.startswith(("def ", "async def ")):
        signature = _ANNOTATION.sub("", signature).replace(" = ", "=")
    if len(signature) > _MAX_CHARACTERS:
        start, comma, _ = signature[: _MAX_CHARACTERS - 6].rpartition(", ")
        signature = f"{start}, ...)" if comma else signature[:_MAX_CHARACTERS]
    return signature


def required_parameters(signature: str, name: str) -> list[str]:
    """Each as it is written, with its type. The receiver and those with a default are left out."""
    listed = _NESTED.sub("", signature.partition(name)[2].partition("(")[2]).partition(")")[0]
    parameters = (parameter.strip() for parameter in listed.split(","))
    return [parameter for parameter in parameters if not _OPTIONAL.search(parameter)]


def summary_above(lines: list[str], row: int) -> str:
    """The start of the comment that ends just above `row`."""
    while row and _ANNOTATION_LINE.match(lines[row - 1]):
        row -= 1
    first = row
    while first > max(0, row - _MAX_COMMENT_LINES) and _COMMENT_LINE.match(lines[first - 1]):
        first -= 1
    return " ".join(line.strip() for line in lines[first:row])[:200].split(" @")[0]


def token_estimate(signature: str) -> int:
    """The tokenizer is on the model's side. This is 5 to 25% high on real code."""
    return len(_TOKEN.findall(signature)) + 1
