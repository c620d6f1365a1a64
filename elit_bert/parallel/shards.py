"""One job's share of work that a job array divides."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from elit_bert.errors import InputError

Item = TypeVar("Item")


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard is I/N with I from 1 to N, such as 2/8, not {text!r}")
        return cls(int(match[1]), int(match[2]))

    def bounds(self, size: int) -> tuple[int, int]:
        """Its stretch of so many items."""
        return size * (self.number - 1) // self.total, size * self.number // self.total

    def dealt(self, items: Sequence[Item]) -> Sequence[Item]:
        """Every Nth item, which evens out work that is sorted by size."""
        return items[self.number - 1 :: self.total]
