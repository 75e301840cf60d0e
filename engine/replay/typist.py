"""Types a block from its top, asks before each key, and takes each suggestion that is exactly right."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from spanfill.engine.replay.blocks import AddedBlock
from spanfill.engine.text.whitespace import indent_of

# Takes the offset in the block's text. Gives a suggestion's fixed parts, with a tab stop between each two.
Suggest = Callable[[int], Sequence[str]]


@dataclass
class TypingCounts:
    """Counts of one block. Indentation, line breaks, blank lines and comment lines count for nothing."""

    characters: int = 0
    keys: int = 0
    offers: int = 0
    right_offers: int = 0
    block_offers: int = 0  # suggestions of several lines
    right_block_offers: int = 0
    in_whole_lines: int = 0  # characters of lines that one suggestion gave from their start to their end
    in_blocks: int = 0  # characters that came in suggestions of several lines
    saved_in_time: int | None = None  # keys, for a typist who does not wait; None if there was none
    request_ms: list[float] = field(default_factory=list, compare=False)


def counted_characters(block: AddedBlock) -> list[bool]:
    """For each character of the block's text, whether it takes a key."""
    counted: list[bool] = []
    for line, is_code in zip(block.text.split("\n"), block.is_code, strict=True):
        code = range(len(indent_of(line)), len(line.rstrip()) * is_code)
        counted += [column in code for column in range(len(line) + 1)]
    return counted[:-1]


def type_block(block: AddedBlock, suggest: Suggest) -> TypingCounts:
    text, counted = block.text, counted_characters(block)
    tally, at = TypingCounts(characters=sum(counted)), 0
    on_screen = ""  # the rest of a wrong suggestion, which stays while the keys agree with it
    while at < len(text):
        parts = suggest(at) if counted[at] and not on_screen else ()
        is_block = any("\n" in part for part in parts)
        tally.offers += bool(parts)
        tally.block_offers += is_block
        if parts and (found := re.compile("([^\n]+?)".join(map(re.escape, parts))).match(text, at)):
            typed = sum(map(len, found.groups()))
            tally.keys += len(parts) + typed
            tally.right_offers += 1
            tally.right_block_offers += is_block
            tally.in_blocks += is_block * (sum(counted[at : found.end()]) - typed)
            tally.in_whole_lines += _in_whole_lines(text, counted, found)
            at = found.end()
        else:
            shown = parts[0] if parts else on_screen
            on_screen = shown[1:] if shown.startswith(text[at]) else ""
            tally.keys += counted[at]
            at += 1
    return tally


def _in_whole_lines(text: str, counted: list[bool], taken: re.Match[str]) -> int:
    stops = [range(*taken.span(group + 1)) for group in range(len(taken.groups()))]
    total = 0
    for line in re.finditer(r"\S(?:.*\S)?", text):
        if taken.start() <= line.start() and line.end() <= taken.end():
            total += sum(counted[at] and not any(at in stop for stop in stops) for at in range(*line.span()))
    return total
