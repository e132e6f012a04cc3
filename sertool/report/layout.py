"""A table as every format sees it: names down the side, and figures that are already spelled."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from sertool.report.estimates import Estimate


class Depth(IntEnum):
    """How far into the results a table goes. Each format has a depth at which it stops unless asked."""

    HEADLINE = 0
    BREAKDOWN = 1
    SINGLE_RESULT = 2


class Entry(NamedTuple):
    """Digits and punctuation, which no format has to escape, unless it is `words`."""

    text: str
    aside: str = ""  # a deviation or an interval
    strong: bool = False
    shade: float | None = None  # from 0 to 1, for formats with colour
    words: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".rstrip()


class Line(NamedTuple):
    name: str
    entries: list[Entry]


class Section(NamedTuple):
    heading: str  # may be empty
    lines: list[Line]


@dataclass
class Table:
    title: str
    caption: str
    corner: str
    columns: list[str]
    sections: list[Section]
    depth: Depth = Depth.HEADLINE
    subject: str = ""  # the result that a SINGLE_RESULT table is about

    @property
    def full_title(self) -> str:
        return f"{self.title}: {self.subject}" if self.subject else self.title


ABSENT = Entry("-")


def percent(value: float | None) -> Entry:
    return ABSENT if value is None else Entry(f"{value:.1f}")


def whole(number: int) -> Entry:
    return Entry(str(number))


def with_deviation(estimate: Estimate | None, strong: bool = False) -> Entry:
    if estimate is None:
        return ABSENT
    return Entry(f"{estimate.value:.1f}", "" if estimate.deviation is None else f"±{estimate.deviation:.1f}", strong)


def with_interval(estimate: Estimate | None, signed: bool = False, decimals: int = 1) -> Entry:
    """A signed estimate is a difference, and is strong when its interval leaves out zero."""
    if estimate is None:
        return ABSENT
    style = f"{'+' * signed}z.{decimals}f"
    if (bounds := estimate.interval) is None:
        return Entry(f"{estimate.value:{style}}")
    low, high = bounds
    return Entry(f"{estimate.value:{style}}", f"[{low:{style}}, {high:{style}}]", signed and (low > 0 or high < 0))
