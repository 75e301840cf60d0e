"""ModernBERT's tokenizer, made safe for users' files."""

import bisect
import json
from pathlib import Path

from tokenizers import Tokenizer


class Vocabulary:
    """Text that looks like a control token is plain text here, and nothing is Unicode-normalised."""

    def __init__(self, tokenizer_file: Path) -> None:
        description = json.loads(tokenizer_file.read_text(encoding="utf-8"))
        added = {token["content"]: token["id"] for token in description["added_tokens"]}
        self.start, self.stop, self.mask = added["[CLS]"], added["[SEP]"], added["[MASK]"]
        self.end_of_span = added["[unused0]"]
        self.control_tokens = sorted(token for text, token in added.items() if not text.isspace())

        description["added_tokens"] = [t for t in description["added_tokens"] if t["content"].isspace()]
        description.update(normalizer=None, post_processor=None, padding=None, truncation=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(description))

        byte_of = byte_alphabet()
        self.bytes_of = [b""] * (max(added.values()) + 1)
        for text, token in self._tokenizer.get_vocab().items():
            self.bytes_of[token] = text.encode() if text.isspace() else bytes(map(byte_of.__getitem__, text))
        for token in self.control_tokens:
            self.bytes_of[token] = b""
        self._by_bytes = sorted((piece, token) for token, piece in enumerate(self.bytes_of) if piece)
        (self.newline,) = self.encode("\n")

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int] | tuple[int, ...]) -> bytes:
        return b"".join(self.bytes_of[token] for token in tokens)

    def compatible_with(self, wanted: bytes) -> list[int]:
        """The tokens that start with `wanted`, or are a start of it."""
        ranges = [(wanted[:size], wanted[:size] + b"\0") for size in range(1, len(wanted))]
        ranges.append((wanted, wanted + b"\xff\xff"))
        return [
            token for low, high in ranges for _, token in self._by_bytes[self._rank(low) : self._rank(high)]
        ]

    def _rank(self, piece: bytes) -> int:
        return bisect.bisect_left(self._by_bytes, (piece, -1))


def byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes printable bytes as themselves, and the others from U+0100 on."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
