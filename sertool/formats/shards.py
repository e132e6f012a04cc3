"""One job's share of a piece of work, and the check that the shares add up again."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sertool.errors import SertoolError, UsageError

Stamp = dict[str, Any]


def digest(value: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Shard:
    index: int  # from 1, as in `--shard 1/4`
    count: int

    @classmethod
    def parse(cls, text: str) -> Shard:
        index, _, count = text.partition("/")
        if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
            raise UsageError(f"--shard {text}: expected I/N with I from 1 to N, such as 1/4")
        return cls(int(index), int(count))

    def take[Item](self, items: Sequence[Item], names: Sequence[str]) -> tuple[list[Item], Stamp]:
        """This shard's items, and the stamp for its output. The order of the items does not matter."""
        if self.count > len(items):
            raise UsageError(f"--shard {self.index}/{self.count}: there are only {len(items)} items to share out")
        order = sorted(range(len(items)), key=names.__getitem__)
        stamp = {"index": self.index, "count": self.count, "job": digest(sorted(names))}
        return [items[i] for i in sorted(order[self.index - 1 :: self.count])], stamp


def check_complete(stamps: Iterable[Stamp]) -> None:
    """Given one stamp for each input, refuse a job with a shard missing or repeated."""
    jobs: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)
    for stamp in stamps:
        jobs[stamp["job"], stamp["count"]][stamp["index"]] += 1
    for (_, count), seen in jobs.items():
        for index in range(1, count + 1):
            if seen[index] != 1:
                raise SertoolError(f"shard {index}/{count} is {'given twice' if seen[index] else 'missing'}")
