"""Which column of a label table holds what, and what each row then says."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from sertool.corpora.sheets import SPREADSHEET_ERRORS, Cells, Sheet
from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.formats.field_names import NAMES, RATINGS, Positions, find_fields, header_score, plain_name
from sertool.formats.field_values import clean_channel, clean_rating, clean_span, clean_word, parse_boolean
from sertool.formats.manifest import FIELDS, Clip
from sertool.phrases import some
from sertool.progress import log

_RATERS = ("rater", "annotator", "judge", "coder", "listener")
_NAMES = NAMES | {"rater": [*([word, f"{word}id"] for word in _RATERS), ["tier"]], "votes": [], "counts": []}
_RATER = f"(?:{'|'.join(_RATERS)})"
_NUMBERED = rf"(?:{_RATER}|[ra])?\d+"


class Entry(NamedTuple):
    """One row of a table."""

    where: str
    cells: dict[str, str]  # the fields that have one column
    part: tuple[float | None, float | None, int | None]  # start, end and channel
    votes: Counter[str]
    ratings: dict[str, list[float]]
    extra: dict[str, str]
    assumed_neutral: bool


class Columns:
    def __init__(
        self, chosen: Mapping[str, str], ratings: Mapping[str, str] = {}, where: Mapping[str, str] = {}
    ) -> None:
        """The arguments are --column, --rating and --where. In the first, "" leaves a field empty."""
        for field in chosen.keys() - _NAMES.keys():
            raise unknown_name("--column field", field, _NAMES)
        for name in ratings.keys() & _NAMES.keys() - set(RATINGS):
            raise UsageError(f"--rating {name}: that is a field of its own; use --column, or another name")
        if chosen.get("path") == "":
            raise UsageError("--column path= needs the name of a column")
        self._chosen, self._where = {**chosen, **ratings}, where
        self.applied_filters: set[str] = set()
        self._ratings = list(dict.fromkeys((*RATINGS, *ratings)))
        self._groups = _NAMES | {field: [[plain_name(name)]] if name else [] for field, name in self._chosen.items()}

    def score(self, row: Cells) -> int:
        return header_score(row, self._groups, "path")

    def filter_clips(self, clips: list[Clip]) -> list[Clip]:
        """Apply --where to the extra fields of a catalogued corpus, such as `split`, if it has them."""
        for name, pattern in self._where.items():
            if values := {str(clip.extra[name]) for clip in clips if name in clip.extra}:
                self.applied_filters.add(name)
                if not any(_fits(value, pattern) for value in values):
                    raise UsageError(f"--where {name}={pattern}: {clips[0].corpus} has only {some(sorted(values))}")
                clips = [clip for clip in clips if name in clip.extra and _fits(str(clip.extra[name]), pattern)]
        return clips

    def entries(self, corpus: str, sheet: Sheet) -> Iterator[Entry]:
        found = self._find(sheet)
        # The rater is also kept, for the clips that have only one.
        kept = other_columns(corpus, sheet, {field: places for field, places in found.items() if field != "rater"})
        filters = [(i, value) for name, value in self._where.items() for i in _select(sheet, name)]
        for line, row in sheet.rows:
            cells = {field: [row[i] for i in places] for field, places in found.items()}
            if any(map(any, cells.values())) and all(_fits(row[i], value) for i, value in filters):
                try:
                    counts = dict(
                        zip((sheet.header[i] for i in found.get("counts", ())), cells.get("counts", ()), strict=True)
                    )
                    extra = {name: row[i] for name, i in kept.items() if row[i]}
                    yield self._entry(sheet.place(line), cells, counts, extra, sheet.decimal_comma)
                except ValueError as error:
                    raise SertoolError(f"{sheet.place(line)}: {error}") from None

    def _entry(
        self, where: str, cells: dict[str, Cells], counts: dict[str, str], extra: dict[str, str], decimal_comma: bool
    ) -> Entry:
        for field, texts in cells.items():
            for text in SPREADSHEET_ERRORS.intersection(texts):
                raise ValueError(f"the {field} is a formula with no result ({text})")
        votes = Counter(filter(None, map(clean_word, cells.pop("votes", ()))))
        for label, text in counts.items():
            if not (count := clean_word(text) or "0").isdecimal():
                raise ValueError(f"{text!r} under {label!r} is not a number of votes")
            votes += Counter({clean_word(label) or "none": int(count)})
        ratings = {
            name: [
                value for text in cells.pop(name, ()) if (value := clean_rating(name, text, decimal_comma)) is not None
            ]
            for name in self._ratings
        }
        single = {field: texts[0] for field, texts in cells.items()}
        part = (*clean_span(single, decimal_comma), clean_channel(single.get("channel")))
        assumed_neutral = parse_boolean("assumed_neutral", single.get("assumed_neutral"))
        return Entry(where, single, part, votes, ratings, extra, assumed_neutral)

    def _find(self, sheet: Sheet) -> Positions:
        given = {field: _select(sheet, names) for field, names in self._chosen.items()}
        if len(given.get("emotion", ())) > 1:
            given["votes"], given["emotion"] = given["emotion"], []
        for field in given.keys() - {"votes", "counts", *self._ratings}:
            if len(given[field]) > 1:
                raise UsageError(f"{sheet.name}: --column {field}={self._chosen[field]} fits more than one column")
        try:
            found = find_fields(sheet.header, _NAMES, given)
        except ValueError as error:
            raise SertoolError(f"{sheet.name}: {error}, or see --column") from None
        # A column for each rater: rater1, rater2, or label_1, label_2, or r1_arousal, r2_arousal.
        used = {i for field, places in found.items() if field != "emotion" for i in places}
        for field in [field for field in ("votes", *RATINGS) if field not in given and field not in found]:
            names = "|".join(sum(NAMES["emotion" if field == "votes" else field], []))
            bare = rf"|{_RATER}(\d+|[a-z])" if field == "votes" else ""
            pattern = re.compile(f"{_NUMBERED}({names})|({names}){_NUMBERED}{bare}")
            places = [i for i, name in enumerate(sheet.header) if i not in used and pattern.fullmatch(plain_name(name))]
            found[field] = places if len(places) > 1 else []
        for field in set(RATINGS) - given.keys():  # words, such as a valence of "positive", are an ordinary column
            if not any(re.search(r"\d", row[i]) for _, row in sheet.rows for i in found.get(field, ())):
                found[field] = []
        if not found.get("path"):
            raise UsageError(f"{sheet.name}: no column of audio files; it has {some(sheet.header, 20)}")
        return {field: places for field, places in found.items() if places}


def _fits(text: str, pattern: str) -> bool:
    return text.lower() == pattern.lower() or fnmatchcase(text.lower(), pattern.lower())


def _select(sheet: Sheet, names: str) -> list[int]:
    """The columns that a name, or a list of names, wildcards and numbers from 1, stands for."""
    places: list[int] = []
    for name in [names] if names.lower() in map(str.lower, sheet.header) else map(str.strip, names.split(",")):
        found = [i for i, title in enumerate(sheet.header) if _fits(title, name)]
        found = found or [i for i, title in enumerate(sheet.header) if plain_name(title) == plain_name(name) != ""]
        found = found or [i for i in range(len(sheet.header)) if str(i + 1) == name]
        if name and not found:
            raise UsageError(f"{sheet.name}: no column {name!r}; it has {some(sheet.header, 20)}")
        places += found if name else []
    return list(dict.fromkeys(places))


def other_columns(corpus: str, sheet: Sheet, found: Positions) -> dict[str, int]:
    """The columns that are carried along. Says how each column was taken."""
    used = {i for places in found.values() for i in places}
    others = {title: i for i, title in enumerate(sheet.header) if title and i not in used}
    kept = {title: i for title, i in others.items() if title.lower() not in FIELDS}
    notes = [", ".join(f"{field}={'+'.join(sheet.header[i] for i in places)}" for field, places in found.items())]
    for note, titles in (("kept as they are", kept), ("not kept, as a manifest uses the name", others.keys() - kept)):
        notes += [f"{note}: {some(sorted(titles), 10)}"] if titles else []
    log.info("%s: columns of %s: %s", corpus, sheet.name.rpartition("/")[2], "; ".join(notes))
    return kept
