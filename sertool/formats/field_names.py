"""What people call the fields of a clip, in a manifest's rows and in a table's header."""

import re
from collections.abc import Mapping, Sequence

RATINGS = ("arousal", "valence", "dominance")
# For each field, groups of names. An earlier group wins; two names from one group are ambiguous.
_NAMES = {
    "path": (
        "path",
        "filepath audiopath wavpath audiofilepath relativepath",
        "file filename audiofile wavfile wavname audio wav recording",
        "fileid audioid clipid clip utteranceid uttid",
        "id name",
        "url audiourl",
    ),
    "emotion": ("emotion", "emotions emotionlabel emo", "label labels", "class category"),
    "speaker": (
        "speaker",
        "speakerid spk spkid",
        "speakername actor actorid subject subjectid participant participantid",
    ),
    "gender": ("gender", "sex"),
    "language": ("language", "lang"),
    "start": ("start", "starttime starts startsec startseconds starttimes begin begintime onset"),
    "end": ("end", "endtime ends endsec endseconds endtimes stop stoptime"),
    "duration": ("duration", "dur durations durationsec durationseconds"),
    "channel": ("channel",),
    "assumed_neutral": ("assumedneutral",),
} | {rating: (rating,) for rating in RATINGS}
NAMES = {field: [group.split() for group in groups] for field, groups in _NAMES.items()}
# "offset" is the start to some tools and the end to others, so it is read only beside a duration.
_UNUSABLE_TIME = re.compile(r"offset|(start|begin|onset|end|stop|offset)(time)?(ms|msec|milliseconds|samples?|frames?)")
_UNUSABLE_DURATION = re.compile(r"dur(ation)?(ms|msec|milliseconds|samples?|frames?)")

Positions = dict[str, list[int]]


def plain_name(name: str) -> str:
    """So that CREMA-D, crema_d and cremad are one name."""
    return re.sub(r"[\W_]", "", name.lower())


def header_score(row: Sequence[str], known: Mapping[str, list[list[str]]], needed: str) -> int:
    """How many of the known fields a row names, or 0 if it lacks the needed one."""
    names = set(map(plain_name, row))
    fields = {field for field, groups in known.items() if any(names.intersection(group) for group in groups)}
    return len(fields) if needed in fields else 0


def find_fields(
    names: Sequence[str], known: Mapping[str, list[list[str]]] = NAMES, given: Positions | None = None
) -> Positions:
    """Where each field is among the names, unless it is `given`. Raises ValueError with the cause."""
    found = dict(given or {})
    free = {i: plain_name(name) for i, name in enumerate(names) if not any(i in taken for taken in found.values())}
    for field in [field for field in known if field not in found]:
        matches = ([i for i, name in free.items() if name in group] for group in known[field])
        if best := next(filter(None, matches), None):
            found[field] = best
            if len(best) > 1:
                rivals = " and ".join(repr(names[i]) for i in best)
                raise ValueError(f"{rivals} could each be the {field}; rename one")
    if found.get("duration") and "start" not in found and "offset" in free.values():
        found["start"] = [next(i for i, name in free.items() if name == "offset")]
    if "end" in found or not found.get("start"):
        found.pop("duration", None)  # it only describes the clip
    if "start" not in found or not found.keys() & {"end", "duration"}:
        # Times that were passed over would turn each segment into its whole recording.
        for i, name in free.items():
            if _UNUSABLE_TIME.fullmatch(name) or "start" in found and _UNUSABLE_DURATION.fullmatch(name):
                raise ValueError(f"cannot use the times in {names[i]!r}; give start and end in seconds")
    return {field: positions for field, positions in found.items() if positions}
