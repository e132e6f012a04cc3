"""The clean-up of what people type in a clip's fields, for manifests and tables alike.

A value that cannot be used raises ValueError with the cause.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from unicodedata import normalize

from sertool.formats.emotions import canonical_emotion

GENDERS = {"f": "female", "m": "male", "woman": "female", "man": "male"}
_BLANKS = frozenset({"", "-", "?", "n/a", "#n/a"})
_NO_VALUE = _BLANKS | {"na", "nan", "null", "unlabelled", "unlabeled"}  # NA and Nan could be speakers
_NO_EMOTION = ("none", "unknown")  # still labels, which --map can rename
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_DECIMAL = r"(?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d\d?)?"
_TIME = re.compile(rf"(?:(?:(\d{{1,9}}):)?(\d{{1,9}}):)?({_DECIMAL})(?: ?s)?")
_TIMEDELTA = re.compile(r"(\d{1,4}) days?,?(?: (.+))?")  # as pandas, and so audformat, writes a time


def _whole(text: str) -> str:
    """pandas writes 1 as 1.0 in a column that has gaps."""
    return number[1] if (number := re.fullmatch(r"(-?\d+)\.0+", text)) else text


def clean_word(value: object) -> str | None:
    """A label or a language in lower case, or None for any of the ways to write that there is none."""
    word = " ".join(normalize("NFKC", "" if value is None else str(value)).lower().rstrip(".").split())
    return None if word in _NO_VALUE else _whole(word)


def clean_emotion(value: object) -> str | None:
    word = clean_word(value)
    return None if word is None or word in _NO_EMOTION else canonical_emotion(word)


def clean_gender(value: object) -> str | None:
    word = clean_word(value)
    return word and GENDERS.get(word, word)


def clean_speaker(text: str | None) -> str | None:
    speaker = " ".join((text or "").split())
    return None if speaker.lower() in _BLANKS else _whole(speaker)


def speaker_key(speaker: str) -> str:
    return normalize("NFKC", speaker).casefold().rstrip(".")


def usual_spellings(speakers: Iterable[str]) -> dict[str, str]:
    """Each spelling to the commonest one. Anna and ANNA are one person, who must not sit on both sides of a split."""
    usual: dict[str, str] = {}
    return {name: usual.setdefault(speaker_key(name), name) for name, _ in Counter(speakers).most_common()}


def clean_channel(value: object) -> int | None:
    word = clean_word(value)
    if word is None or word in _SIDES:
        return _SIDES.get(word or "")
    if not re.fullmatch(r"0?[1-9]\d{0,2}", word):
        raise ValueError(
            f"channel {value!r} is not left, right or a number from 1; rename it if it means another thing"
        )
    return int(word)


def parse_boolean(name: str, value: object) -> bool:
    if (word := clean_word(value) or "false") not in _BOOLEANS:
        raise ValueError(f"{name} {value!r} is not true, false, yes, no, 1 or 0")
    return _BOOLEANS[word]


def clean_rating(name: str, value: object, decimal_comma: bool = False) -> float | None:
    word = clean_word(value)
    if word is None or word in _NO_EMOTION:
        return None
    if not re.fullmatch(rf"[-+−]?{_DECIMAL}", word):
        raise ValueError(f"{name} {value!r} is not a number")
    return _decimal(name, word.replace("−", "-"), decimal_comma)


def clean_span(times: Mapping[str, object], decimal_comma: bool = False) -> tuple[float | None, float | None]:
    """From any of start, end and duration. An empty time is the edge of the file; N/A beside a time is an error."""
    fields = ("start", "end", "duration")
    if all(clean_word(times.get(field)) is None for field in fields):
        return None, None
    start, end, duration = (_seconds(field, times.get(field), decimal_comma) for field in fields)
    if duration is not None:
        end = round((start or 0) + duration, 6)
    if end is not None and end <= (start or 0):
        raise ValueError(f"end ({end:g}) is not after start ({start or 0:g})")
    return start, end


def _seconds(name: str, value: object, decimal_comma: bool) -> float | None:
    if value in (None, "", "NaT"):
        return None
    if isinstance(value, float) and 0 <= value < math.inf:
        return value
    text, days = normalize("NFKC", str(value)).strip(), 0
    if timedelta := _TIMEDELTA.fullmatch(text):
        text, days = timedelta[2] or "0", int(timedelta[1])
    if not (time := _TIME.fullmatch(text)):
        raise ValueError(f"{name} {value!r} is not a time; write a number of seconds, such as 61.5, or 1:01.5")
    seconds = _decimal(name, time[3], decimal_comma or bool(time[2]))
    return round(86400 * days + 3600 * int(time[1] or 0) + 60 * int(time[2] or 0) + seconds, 6)


def _decimal(name: str, text: str, decimal_comma: bool) -> float:
    if not decimal_comma and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{name} {text!r} could be decimals or thousands; write it with a point, or no separator")
    return float(text.replace(",", "."))
