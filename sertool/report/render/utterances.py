"""Prediction rows as `predict` shows them to people, line by line as they arrive. Quick to import."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

from rich.cells import cell_len

from sertool.formats.jsonlines import Row
from sertool.formats.prediction_extras import Utterance, utterances_of
from sertool.phrases import counted
from sertool.report.render.spreadsheet import csv_line
from sertool.report.text import clock, format_speaker, printable

_WIDTHS = 21, 14, 16, 10, 10  # with the gaps, 79 columns
_MOST_UTTERANCES = 12  # of one file; one that has more is summed up, unless it has a transcript


def csv_lines(rows: Iterable[Row], classes: Sequence[str], ratings: Sequence[str] = ()) -> Iterator[str]:
    """A header, and a line for each utterance. A row that has none gets one too. Each ends in a newline."""
    scored = [f"score_{name}" for name in classes] + [f"rating_{name}" for name in ratings]
    status_columns = "no_speech", "cut_off", "error"
    yield csv_line(["path", "channel", "start", "end", "prediction", *scored, *status_columns, "speaker", "text"])
    for row in rows:
        nothing = Utterance(row.get("channel"), row.get("start"), row.get("end"), "", {}, {})
        state = row.get("no_speech") is True, row.get("cut_off") is True, row.get("error")
        for one in utterances_of(row) or [nothing]:
            numbers = *map(one.scores.get, classes), *map(one.ratings.get, ratings)
            location = row.get("path"), one.channel, one.start, one.end
            yield csv_line([*location, one.prediction, *numbers, *state, one.speaker, one.text])


def terminal_lines(rows: Iterable[Row], *, every: bool = False) -> Iterator[str]:
    """A short table whose lines end in a newline. `every` lists all utterances, as a live stream needs."""
    rows = iter(rows)
    first = list(islice(rows, 1))  # so that the header follows any download's progress bar
    if first:
        yield _line("file", "speaker", "time", "emotion", "confidence")
    for (path, whole), same in groupby(chain(first, rows), lambda row: (row.get("path"), row.get("end") is None)):
        for parts in ([row] for row in same) if whole else [same]:  # a whole file need not wait for the next row
            yield from _file_lines(_name(str(path or "")), parts, every)


def _file_lines(name: str, rows: Iterable[Row], every: bool) -> Iterator[str]:
    """The rows of one file. Several are its windows, or the parts that a manifest names."""
    listed, unlisted, cut_off = 0, False, False
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # seconds of each emotion
    counts: Counter[str] = Counter()
    for row in rows:
        utterances = utterances_of(row)
        for one in utterances:
            speaker = format_speaker(one.speaker, one.channel)
            every = every or bool(one.text)
            counts[speaker] += 1
            totals[speaker][one.prediction] += (one.end or 0) - (one.start or 0) or 1
        unlisted |= not every and listed + max(len(utterances), 1) > _MOST_UTTERANCES
        if row.get("error") or not (utterances or unlisted):
            what = f"failed: {row['error']}" if row.get("error") else "no speech"
            yield _line(name, format_speaker(None, row.get("channel")), _span(row.get("start"), row.get("end")), what)
        elif not unlisted:
            yield from (_utterance_line(name, one) for one in utterances)
        listed += max(len(utterances), 1)
        if row.get("cut_off") and not cut_off:
            cut_off = True
            yield _line(name, None, "", "the file is cut off")
    if unlisted:
        for speaker, seconds in sorted(totals.items()):
            most = sorted(filter(None, seconds), key=seconds.__getitem__, reverse=True)[:3]
            shares = (f"{emotion} {seconds[emotion] / sum(seconds.values()):.0%}" for emotion in most)
            yield _line(name, speaker, counted(counts[speaker], "utterance"), ", ".join(shares))


def _utterance_line(name: str, one: Utterance) -> str:
    confidence = f"{one.scores[one.prediction]:.0%}" if one.prediction in one.scores else ""
    speaker = format_speaker(one.speaker, one.channel)
    line = _line(name, speaker, _span(one.start, one.end), one.format_label(), confidence)
    return line + (f"    {printable(one.text)}\n" if one.text else "")


def _span(start: float | None, end: float | None) -> str:
    return "" if end is None else f"{clock(start or 0)}-{clock(end + 0.5)}"


def _name(path: str) -> str:
    """From the working folder, and shortened at the front, where paths are most alike."""
    name = printable(path.removeprefix(os.getcwd() + os.sep))  # noqa: PTH109
    if cell_len(name) <= _WIDTHS[0]:
        return name
    return "..." + next(name[at:] for at in range(len(name)) if cell_len(name[at:]) <= _WIDTHS[0] - 3)


def _line(*cells: object) -> str:
    texts = (printable(str(cell or "")) for cell in cells)
    padded = (text + " " * (width - cell_len(text)) for text, width in zip(texts, _WIDTHS, strict=False))
    return "  ".join(padded).rstrip() + "\n"
