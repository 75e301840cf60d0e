"""A list that may outgrow memory."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

_IN_MEMORY = 1 << 18  # bytes; chosen, not fitted

T = TypeVar("T")


class Spool(Generic[T]):
    """Filled first, and then read any number of times. Its file is private, and has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (see `close`)
        self._count = 0

    def append(self, item: T) -> None:
        pickle.dump(item, self._file)
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        position = 0
        for _ in range(self._count):
            self._file.seek(position)
            item: T = pickle.load(self._file)
            position = self._file.tell()
            yield item

    def close(self) -> None:
        self._file.close()
