"""Readers for Praat TextGrid, ELAN and Audacity label files."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from sertool.corpora.sheets import read_lines
from sertool.errors import SertoolError
from sertool.phrases import counted
from sertool.progress import log

Interval = tuple[float, float, str]
_AUDACITY_LINE = re.compile(r"(\d+(?:[.,]\d+)?)\t(\d+(?:[.,]\d+)?)(?:\t(.*))?")
# Praat reads only the quoted strings and free-standing numbers, so its long and short formats have the same tokens.
_TEXTGRID_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)')


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    participant: str = ""


def read_tier_file(path: Path) -> list[Tier]:
    """The tiers, each with its non-empty intervals in time order."""
    format_name, reader = READERS[path.suffix.lower()]
    try:
        return [
            tier._replace(
                intervals=sorted((start, end, text.strip()) for start, end, text in tier.intervals if text.strip())
            )
            for tier in reader(path)
        ]
    except SertoolError, OSError:
        raise
    except Exception as error:  # pympi raises whatever its parsing raises
        cause = " ".join(str(error).split())[:150]
        raise SertoolError(f"{path}: not a readable {format_name} file; it is cut off or damaged ({cause})") from None


def _tokenize_textgrid(path: Path) -> Iterator[str | float]:
    content = path.read_bytes()
    if content.startswith(b"ooBinaryFile"):
        raise SertoolError(f"{path}: a binary TextGrid; save it from Praat as a text file")
    try:
        # Praat writes UTF-16 with a byte-order mark if any label is not ASCII.
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise SertoolError(f"{path}: its encoding is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8")
    for token in _TEXTGRID_TOKEN.finditer(text.replace("\r\n", "\n").replace("\r", "\n")):
        if token.lastindex:
            yield token[1].replace('""', '"') if token.lastindex == 1 else float(token[2])


def _read_textgrid(path: Path) -> list[Tier]:
    tokens = _tokenize_textgrid(path)

    def read_token[T](expected_type: type[T]) -> T:
        if not isinstance(token := next(tokens, None), expected_type):
            found = "the end of the file" if token is None else repr(token)
            raise ValueError(f"expected {'a number' if expected_type is float else 'a quoted text'}, found {found}")
        return token

    def read_times() -> tuple[float, float]:
        return max(0.0, read_token(float)), read_token(float)  # rounding can leave a start just below 0

    if (read_token(str)[:10], read_token(str)) != ("ooTextFile", "TextGrid"):
        raise ValueError("it has no TextGrid header")
    read_times()
    tiers: dict[str, Tier] = {}
    for _ in range(int(read_token(float))):
        tier_class, name, _ = read_token(str), read_token(str), read_times()
        entry_count = int(read_token(float))
        if tier_class == "IntervalTier":
            unique_name = next(
                candidate
                for candidate in (name, *(f"{name}_{index + 2}" for index in range(len(tiers))))
                if candidate not in tiers
            )
            tiers[unique_name] = Tier(unique_name, [(*read_times(), read_token(str)) for _ in range(entry_count)])
        else:
            for _ in range(entry_count):  # points have no duration
                read_token(float), read_token(str)
    if next(tokens, None) is not None:
        raise ValueError("it has more tiers or intervals than it declares")
    return list(tiers.values())


def _read_elan(path: Path) -> list[Tier]:
    from pympi.Elan import Eaf

    document, tiers = Eaf(str(path), suppress_version_warning=True), []
    origin = _get_time_origin(path, document.media_descriptors)

    def get_times(annotation_id: str) -> list[int | None]:
        """A symbolic annotation has the times of its nearest time-aligned ancestor."""
        aligned, symbolic, *_ = document.tiers[document.annotations[annotation_id]]
        if annotation_id in symbolic:
            return get_times(symbolic[annotation_id][0])
        return [document.timeslots[slot] for slot in aligned[annotation_id][:2]]

    for name, (aligned, symbolic, attributes, _) in document.tiers.items():
        texts = {key: fields[2] for key, fields in aligned.items()} | {
            key: fields[1] for key, fields in symbolic.items()
        }
        intervals = [
            ((origin + start) / 1000, (origin + end) / 1000, text)
            for annotation_id, text in texts.items()
            for start, end in [get_times(annotation_id)]
            if start is not None and end is not None
        ]
        if untimed_count := len(texts) - len(intervals):
            log.warning("%s: passed over %s with no times in %r", path, counted(untimed_count, "label"), name)
        tiers.append(Tier(name, intervals, attributes.get("PARTICIPANT") or ""))
    return tiers


def _get_time_origin(path: Path, descriptors: list[dict[str, str]]) -> int:
    """The position in the recording, in milliseconds, of the document's time 0. Each linked file has its own."""

    def rank_descriptor(descriptor: dict[str, str]) -> tuple[bool, ...]:
        media = PureWindowsPath(unquote(descriptor.get("MEDIA_URL", "")))
        is_audio = descriptor.get("MIME_TYPE", "").startswith("audio")
        return media.stem.lower() == path.stem.lower(), (path.parent / media.name).is_file(), is_audio

    best_rank = max(map(rank_descriptor, descriptors), default=None)
    origins = {int(each.get("TIME_ORIGIN") or 0) for each in descriptors if rank_descriptor(each) == best_rank}
    if len(origins) > 1:
        raise SertoolError(
            f"{path}: its linked media have different TIME_ORIGIN values, {sorted(origins)}; "
            "give the file the name of the recording to read"
        )
    return next(iter(origins), 0)


def _read_audacity(path: Path) -> list[Tier]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        # UTF-16 is made legible here, so that it is refused below and not passed over.
        head = file.read(1000).replace("\0", "").lstrip("\ufffd")
        if not any(_AUDACITY_LINE.fullmatch(line.strip()) for line in head.split("\n")):
            return []  # some other text, such as a transcript
    intervals = []
    for number, line in enumerate(read_lines(path), 1):
        if label := _AUDACITY_LINE.fullmatch(line.strip()):
            intervals.append((float(label[1].replace(",", ".")), float(label[2].replace(",", ".")), label[3] or ""))
        elif line.strip() and not line.startswith("\\"):  # such a line holds the label's frequencies
            raise ValueError(f"line {number} is not a start, an end and a label, with tabs between them")
    return [Tier("audacity", intervals)]


READERS = {
    ".textgrid": ("TextGrid", _read_textgrid),
    ".eaf": ("ELAN", _read_elan),
    ".txt": ("Audacity label", _read_audacity),
}
