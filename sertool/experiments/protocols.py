"""The protocols of `sweep`: which clips train, which may be heard without labels, and which are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path

import numpy as np

from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.formats.emotions import THESIS_EMOTIONS, UTCL_EMOTIONS
from sertool.formats.store import Store
from sertool.progress import log

# Each protocol, and the classes that it asks for.
PROTOCOLS = {"corpus": (), "pairs": (), "speaker": (), "shots": (), "thesis": THESIS_EMOTIONS, "utcl": UTCL_EMOTIONS}
SHOTS = (5, 10, 20)
THESIS_SCENARIOS = {
    "SC1": (("cremad", "savee", "tess"), "ravdess"),
    "SC2": (("cremad", "savee", "ravdess"), "tess"),
    "SC3": (("savee", "ravdess", "emodb"), "cafe"),
    "SC4": (("emovo", "shemo", "emodb"), "aesdd"),
    "SC5": (("cremad", "savee", "ravdess"), "shemo"),
    "SC6": (("tess", "emodb"), "shemo"),
}
_SPEAKER_FOLDS = 5
_UTCL_FITTED_SHARE = 0.7


@dataclass(frozen=True)
class Scenario:
    name: str
    target: str
    sources: tuple[str, ...]
    speakers: frozenset[str] | None = None  # the fold's test speakers, within one corpus
    fold: int | None = None
    reduced: list[str] = field(default_factory=list)
    fitted_share: float | None = None  # of the target, when the rest alone is scored
    by_speaker: bool = False  # that share is of its speakers, not of its clips

    def split(self, store: Store, seed: int) -> tuple[Store, Store, Store]:
        """The source clips, the target clips that a method may adapt to, and those that are scored."""
        in_target = [clip.corpus == self.target for clip in store.clips]
        held = np.array(in_target) & [self.speakers is None or clip.speaker in self.speakers for clip in store.clips]
        source = store.take(np.flatnonzero(~held & [clip.corpus in self.sources for clip in store.clips]))
        target = store.take(np.flatnonzero(held & [not clip.parent for clip in store.clips]))
        if self.fitted_share is None:
            return source, target, target
        units = [clip.speaker_id for clip in target.clips] if self.by_speaker else target.hashes
        drawn = np.random.default_rng(seed).permutation(sorted(set(units)))
        fitted = np.isin(units, drawn[: round(self.fitted_share * len(drawn))])
        return source, target.take(np.flatnonzero(fitted)), target.take(np.flatnonzero(~fitted))


def scenarios(protocol: str, store: Store, folds: str | None, only: Sequence[str]) -> list[Scenario]:
    """`only` keeps the scenarios with these names or targets."""
    if folds and protocol != "speaker":
        raise UsageError("--folds is for --protocol speaker")
    corpora = sorted({clip.corpus for clip in store.clips if clip.emotion or clip.ratings})
    if protocol == "speaker":
        found = list(_speaker_folds(store, [name for name in corpora if not only or name in only] or corpora, folds))
    elif protocol == "thesis":
        found = list(_thesis(corpora))
    elif len(corpora) < 2:
        raise SertoolError(f"--protocol {protocol} needs two labelled corpora; for one, use --protocol speaker")
    elif protocol in ("corpus", "shots"):
        sources = sorted({clip.corpus for clip in store.clips if clip.assumed_neutral}.union(corpora))
        found = [Scenario(name, name, tuple(other for other in sources if other != name)) for name in corpora]
        found = list(_halved(found, store)) if protocol == "shots" else found
    else:
        share = _UTCL_FITTED_SHARE if protocol == "utcl" else None
        found = [Scenario(f"{a}>{b}", b, (a,), fitted_share=share) for a, b in permutations(corpora, 2)]
    if not found:
        raise SertoolError(f"--protocol {protocol} has no scenario that can be run on {', '.join(corpora)}")
    names = dict.fromkeys(name for scenario in found for name in (scenario.name, scenario.target))
    for name in only:
        if name not in names:
            raise unknown_name("scenario or target", name, names)
    return [scenario for scenario in found if not only or scenario.name in only or scenario.target in only]


def _halved(found: list[Scenario], store: Store) -> Iterator[Scenario]:
    for scenario in found:
        if len({clip.speaker_id for clip in store.clips if clip.corpus == scenario.target}) < 2:
            log.warning("%s is skipped: it has fewer than two speakers", scenario.target)
        else:
            yield replace(scenario, fitted_share=0.5, by_speaker=True)


def _thesis(corpora: list[str]) -> Iterator[Scenario]:
    for name, (sources, target) in THESIS_SCENARIOS.items():
        missing = [corpus for corpus in sources if corpus not in corpora]
        if target not in corpora or len(missing) == len(sources):
            log.warning("%s is skipped: no %s", name, ", ".join(missing if target in corpora else [target]))
            continue
        if missing:
            log.warning("%s is reduced: no %s", name, ", ".join(missing))
        yield Scenario(name, target, tuple(corpus for corpus in sources if corpus in corpora), reduced=missing)


def _speaker_folds(store: Store, corpora: list[str], folds: str | None) -> Iterator[Scenario]:
    speakers = {
        name: sorted({clip.speaker for clip in store.clips if clip.corpus == name and clip.speaker}) for name in corpora
    }
    if folds == "loso":
        groups = {name: [[speaker] for speaker in named] for name, named in speakers.items()}
    elif folds and not folds.isdecimal():
        from sertool.experiments.folds_file import read_folds

        groups = read_folds(Path(folds), store)
    elif (count := int(folds or _SPEAKER_FOLDS)) < 2:
        raise UsageError("--folds: at least 2")
    else:
        groups = {name: [named[i::count] for i in range(min(count, len(named)))] for name, named in speakers.items()}
    for corpus in filter(groups.__contains__, corpora):
        if len(speakers[corpus]) < 2:
            log.warning("%s is skipped: it has fewer than two named speakers", corpus)
            continue
        for number, group in enumerate(groups[corpus], 1):
            yield Scenario(corpus, corpus, (corpus,), frozenset(group), number)
