"""ModernBERT's tokenizer, made safe for users' files."""

import bisect
import functools
import json
from collections.abc import Callable, Container
from pathlib import Path

import numpy
from tokenizers import Tokenizer

# Byte-level BPE writes printable bytes as themselves, and the others from U+0100 on.
_BYTES = dict(enumerate([*range(0x21), *range(0x7F, 0xA1), 0xAD], start=0x100))
_LINES_COUNTED = 1024  # a context is cut from nearly the same lines as the last


class Vocabulary:
    """Text that looks like a control token is plain text here, and nothing is Unicode-normalised."""

    def __init__(self, tokenizer_file: Path) -> None:
        description = json.loads(tokenizer_file.read_text(encoding="utf-8"))
        added = {token["content"]: token["id"] for token in description["added_tokens"]}
        self.start, self.stop, self.mask = added["[CLS]"], added["[SEP]"], added["[MASK]"]
        self.end_of_span = added["[unused0]"]

        description["added_tokens"] = [t for t in description["added_tokens"] if t["content"].isspace()]
        description.update(normalizer=None, post_processor=None, padding=None, truncation=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(description))

        self._learn_bytes(max(added.values()) + 1, controls={text for text in added if not text.isspace()})
        (self.newline,) = self.encode("\n")

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    @functools.cached_property
    def count(self) -> Callable[[str], int]:
        return functools.lru_cache(_LINES_COUNTED)(lambda line: len(self.encode(line)))

    def decode(self, tokens: list[int] | tuple[int, ...]) -> bytes:
        return b"".join(self.bytes_of[token] for token in tokens)

    def compatible_with(self, wanted: bytes) -> numpy.ndarray:
        """The tokens that are a start of `wanted`, then those that start with it."""
        return numpy.concatenate((self.starts_of(wanted), self.covering(wanted)))

    def starts_of(self, wanted: bytes) -> numpy.ndarray:
        starts = (wanted[:size] for size in range(1, len(wanted)))
        return self._in_order[
            [at for one in starts for at in range(self._rank(one), self._rank(one + b"\0"))]
        ]

    def covering(self, wanted: bytes) -> numpy.ndarray:
        """Half of all tokens start with a space, so this is no list."""
        return self._in_order[self._rank(wanted) : self._rank(wanted + b"\xff\xff")]

    def _learn_bytes(self, size: int, controls: Container[str]) -> None:
        """Fills in what each of `size` tokens writes. Added runs of spaces are not in the byte alphabet."""
        self.bytes_of = [b""] * size
        for text, token in self._tokenizer.get_vocab().items():
            if text not in controls:
                is_plain = text.isspace()
                self.bytes_of[token] = text.encode() if is_plain else text.translate(_BYTES).encode("latin-1")
        self.control_tokens = [token for token, piece in enumerate(self.bytes_of) if not piece]
        self._by_bytes = sorted(filter(self.bytes_of.__getitem__, range(size)), key=self.bytes_of.__getitem__)
        self._in_order = numpy.array(self._by_bytes)

    def _rank(self, piece: bytes) -> int:
        return bisect.bisect_left(self._by_bytes, piece, key=self.bytes_of.__getitem__)
