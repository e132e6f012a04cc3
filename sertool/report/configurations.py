"""The lines of a table: runs that differ only in their seed, fold and corpora, and what to call them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import combinations

from sertool.formats.jsonlines import Row
from sertool.formats.prediction_table import RUN_DEFAULTS

_DIGESTS = ("training_clips", "model")
# These may differ between the runs of one line.
_PER_RUN = {"seed", "fold", "left_out", "chosen", "scales", "answers", *_DIGESTS}
_PER_RUN |= {"sources", "target", "scenario", "reduced"}
# Marks and headings show these, so a line's name need not.
_SAID_ELSEWHERE = {"settings", "protocol", "include_seen", "synthetic"}
_SAID_ELSEWHERE |= {"used_target_audio", "used_target_labels", "oracle"}
_TARGET = " [target audio]"
_SELF_EXPLAINING = ("method", "features", "backbone")


class Access(IntEnum):
    """How much of the target a run was given. Runs compete only with those that were given as much."""

    NONE = 0
    AUDIO = 1
    LABELS = 2
    ORACLE = 3


@dataclass(eq=False)
class Configuration:
    fields: Row
    name: str = ""
    synthetic: bool = False  # trained or scored on generated audio
    runs: list[int] = field(default_factory=list)
    solver: str | None = None  # with its training budget; None if unknown, or if the method defines its own

    @property
    def method(self) -> str:
        return self.fields["method"]

    @property
    def protocol(self) -> str:
        return self.fields["protocol"] or ""

    @property
    def access(self) -> Access:
        if self.fields["oracle"]:
            return Access.ORACLE
        return Access.LABELS if self.fields["used_target_labels"] else Access(self.fields["used_target_audio"])

    @property
    def set_apart(self) -> bool:
        """Whether only its training tells it from another line."""
        return any(name in self.fields for name in _DIGESTS)

    @property
    def marks(self) -> str:
        marks = " [seen]" * self.fields["include_seen"] + " [synthetic]" * self.synthetic
        if self.access == Access.LABELS:
            return marks + " [target labels]"
        return marks + _TARGET * self.fields["used_target_audio"] + " [oracle]" * self.fields["oracle"]

    @property
    def label(self) -> str:
        return self.name + self.marks

    @property
    def marked_name(self) -> str:
        """The label under a heading that already says whether target audio was used."""
        return self.name + self.marks.removesuffix(_TARGET)

    def distance(self, other: Row) -> int:
        """The number of fields that differ."""
        return sum(value != other.get(name) for name, value in self.fields.items())


def share_solver(configurations: Iterable[Configuration]) -> bool:
    """False if two methods are known to differ in solver or budget. Variants of one method may differ in anything."""
    pairs = combinations({(one.method, one.solver) for one in configurations if one.solver}, 2)
    return all(
        method == other_method or solver == other_solver for (method, solver), (other_method, other_solver) in pairs
    )


def configurations_of(runs: Sequence[Row], meetings: Iterable[Sequence[int]]) -> list[Configuration]:
    """In the order of a table: erm leads, and those that were given more of the target come later.

    Each of `meetings` lists runs that did one task on one target, and would be pooled if they were alike.
    """
    described = [{name: value for name, value in run.items() if name not in _PER_RUN} for run in runs]
    meetings = list(meetings)
    _set_apart(runs, described, meetings, "training_clips", ("fold",))
    _set_apart(runs, described, meetings, "model", ("fold", "seed"))
    found: dict[str, Configuration] = {}
    for index, fields in enumerate(described):
        found.setdefault(_key(fields), Configuration(fields, synthetic=fields["synthetic"])).runs.append(index)
    configurations = [found[key] for key in sorted(found)]
    for configuration in configurations:
        configuration.name = " ".join(_words(configuration, configurations))
    return sorted(configurations, key=_place)


def _key(fields: Row) -> str:
    return json.dumps(fields, sort_keys=True)


def _place(one: Configuration) -> tuple:
    return one.access, one.method != "erm", one.method, one.fields["shots"] or 0, one.distance(RUN_DEFAULTS), one.name


def _set_apart(
    runs: Sequence[Row], described: list[Row], meetings: Sequence[Sequence[int]], digest: str, shared: Sequence[str]
) -> None:
    """Where alike runs that agree in the `shared` fields differ in `digest`, add it to their description."""
    keys, clashing = [*map(_key, described)], set()
    for meeting in meetings:
        digests: dict[str, dict[tuple, set]] = defaultdict(lambda: defaultdict(set))
        for index in meeting:
            run = runs[index]
            draw = run["seed"] if run["shots"] else None  # each seed draws its own labelled clips
            digests[keys[index]][draw, *(run[name] for name in shared)].add(run[digest])
        for key, slots in digests.items():
            if any(len(values) > 1 for values in slots.values()):
                clashing |= {(key, value) for values in slots.values() for value in values}
    for run, fields, key in zip(runs, described, keys, strict=True):
        if (key, run[digest]) in clashing:
            fields |= {name: run[name] for name in (*shared, digest) if run[name] is not None}


def settings_words(settings: Row, rivals: Sequence[Row]) -> list[str]:
    """name=value for each setting that some rival does not share."""
    differing = (name for name in sorted(settings) if any(rival.get(name) != settings[name] for rival in rivals))
    return [f"{name}={_spelled(settings[name])}" for name in differing]


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _words(configuration: Configuration, everyone: Sequence[Configuration]) -> list[str]:
    """The run's name, or else its method, and then whatever tells it from the lines that could be taken for it."""
    fields, given = configuration.fields, configuration.fields["name"]
    words = [given or configuration.method]
    if given:
        everyone = [one for one in everyone if (one.fields["name"] or one.method) == given]
    else:
        everyone = [one for one in everyone if not one.fields["name"]]
    for name in dict.fromkeys((*_SELF_EXPLAINING[not given :], *sorted(fields.keys() - {"method"}))):
        value = fields[name]
        if name in _SAID_ELSEWHERE or value == RUN_DEFAULTS.get(name):
            continue
        # A method that has no backbone is no reason to name everyone else's.
        rivals = (one for one in everyone if name != "backbone" or one.fields[name] or one.method == fields["method"])
        if name == "shots" or any(rival.fields.get(name) != value for rival in rivals):
            value = value[:8] if name in _DIGESTS else value
            words.append(value if name in _SELF_EXPLAINING else name if value is True else f"{name}={_spelled(value)}")
    siblings = [one.fields["settings"] for one in everyone if one.method == configuration.method]
    return words + settings_words(fields["settings"], siblings)
