"""Names and times as text. Names come from other people's files, and must be shown without being obeyed."""

import os
import re
from collections import Counter
from collections.abc import Sequence

# Control characters, line breaks, marks that reverse the text after them, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a parser would act on, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def clock(seconds: float) -> str:
    """As a media player shows it: 0:07, 12:30 or 1:02:03."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def format_speaker(speaker: str | None, channel: int | None) -> str:
    """As in "SPEAKER_00 ch2". Empty if both are unknown."""
    return " ".join(filter(None, (speaker, f"ch{channel}" if channel else None)))


def short_paths(paths: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The folder that all the paths share, and each path from there on."""
    shared = os.path.commonprefix(paths)
    folder = shared[: shared.rfind(os.sep) + 1]
    return folder, {path: path.removeprefix(folder) for path in paths}


class Slugs:
    """Titles as names for files and labels: plain letters and digits, and never the same twice."""

    def __init__(self) -> None:
        self.used: Counter[str] = Counter()

    def of(self, title: str) -> str:
        slug = "-".join(re.findall("[a-z0-9]+", title.lower()))[:100]
        self.used[slug] += 1
        return slug + f"_{self.used[slug]}" * (self.used[slug] > 1)
