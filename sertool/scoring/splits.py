"""Which clips are held out. Any one piece of audio is only ever on one side, and so is a voice that is scored."""

from dataclasses import dataclass

import numpy as np

Split = tuple[np.ndarray, np.ndarray]  # rows to train on, and rows to judge by
FEWEST_SPEAKERS = 3  # a corpus with fewer gives none up for validation
_MOST_VALIDATION_CLIPS = 2000
_MOST_CALIBRATION_FOLDS = 16


def numbered(names: list[str]) -> np.ndarray:
    """Equal names get equal numbers, counted from 0 in the names' sorted order."""
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], np.int64)


@dataclass(frozen=True)
class SampleGroups:
    """Where each clip comes from, as numbers."""

    corpora: np.ndarray
    speakers: np.ndarray
    audio: np.ndarray  # an augmented copy has its parent's
    original: np.ndarray  # False for an augmented copy
    assumed_neutral: np.ndarray

    def take(self, rows: np.ndarray) -> SampleGroups:
        return SampleGroups(*(column[rows] for column in vars(self).values()))

    def split(self, held: np.ndarray) -> Split:
        """Copies, and audio that training also has, are never judged."""
        judged = held & self.original & ~np.isin(self.audio, self.audio[~held])
        return np.flatnonzero(~held), np.flatnonzero(judged)


def validation_speakers(origins: SampleGroups, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of whole speakers, `share` of each corpus that can spare them."""
    random, held = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for corpus in np.unique(origins.corpora):
        speakers = np.unique(origins.speakers[(origins.corpora == corpus) & origins.original])
        if share and len(speakers) >= FEWEST_SPEAKERS:
            for speaker in random.permutation(speakers)[: max(1, round(share * len(speakers)))]:
                wider = held | (origins.speakers == speaker)
                held = wider if _keeps_every_class(labels, wider) else held
    return held


def validation_clips(origins: SampleGroups, share: float, seed: int) -> np.ndarray:
    """For telling speakers apart, where each must be heard in training: some of every speaker's clips."""
    random = np.random.default_rng(seed)
    rows = np.flatnonzero(origins.original)
    rows = rows[np.lexsort((random.random(len(rows)), origins.speakers[rows]))]
    speakers = origins.speakers[rows]
    place = np.arange(len(rows)) - speakers.searchsorted(speakers)
    quota = np.bincount(speakers)[speakers] * min(share, _MOST_VALIDATION_CLIPS / max(len(rows), 1))
    return np.isin(origins.audio, origins.audio[rows[place < np.round(quota - 1e-9)]])


def source_folds(origins: SampleGroups, labels: np.ndarray) -> list[Split]:
    """Splits that stand in for an unseen corpus as nearly as the sources allow: corpora, else speakers, else clips."""
    for groups, most in ((origins.corpora, 4), (origins.speakers, 3), (origins.audio, 3)):
        assignment = np.unique(groups, return_inverse=True)[1] % most
        folds = [assignment == fold for fold in np.unique(assignment)]
        splits = [origins.split(held) for held in folds if _keeps_every_class(labels, held)]
        if usable := [(rest, judged) for rest, judged in splits if len(judged)]:
            return usable
    return []


def calibration_folds(origins: SampleGroups, labels: np.ndarray) -> list[Split]:
    """Every corpus is judged, or an easy one alone could set the confidence. No score is reported from these.

    So a corpus that alone has a class leaves that class's clips in training, though their speakers are judged.
    """
    assignment = np.unique(origins.corpora, return_inverse=True)[1] % _MOST_CALIBRATION_FOLDS
    folds = [assignment == fold for fold in np.unique(assignment)]
    splits = [origins.split(held & np.isin(labels, labels[~held])) for held in folds]
    usable = [len(set(labels[judged])) > 1 for _, judged in splits]
    if not any(usable):
        return source_folds(origins, labels)
    return [
        split
        for split, is_usable in zip(splits, usable, strict=True)
        if is_usable or origins.assumed_neutral[split[1]].any()
    ]


def _keeps_every_class(labels: np.ndarray, held: np.ndarray) -> bool:
    return len(np.unique(labels[~held])) == len(np.unique(labels))
