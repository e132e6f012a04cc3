"""Which emotions a model learns."""

from collections.abc import Iterable, Sequence

from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.formats.emotions import USUAL_EMOTIONS, canonical_emotion
from sertool.formats.manifest import Clip
from sertool.formats.store import Store
from sertool.phrases import some
from sertool.progress import log

MOST_CLASSES = 50


def emotions_by_corpus(clips: Iterable[Clip]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for clip in clips:
        if clip.emotion:
            found.setdefault(clip.corpus, set()).add(clip.emotion)
    return found


def default_classes(clips: Iterable[Clip], shared_only: bool = False) -> list[str]:
    """Those that every corpus has and, unless `shared_only`, each of the usual emotions that any of them has."""
    held = emotions_by_corpus(clips)
    if not held:
        raise SertoolError("nothing to train on: no clip outside the target has an emotion")
    available = set.union(*held.values())
    wanted = set.intersection(*held.values()) | (set() if shared_only else available.intersection(USUAL_EMOTIONS))
    if len(wanted) < 2:
        each = "; ".join(f"{corpus} has {some(sorted(names), 9)}" for corpus, names in held.items())
        raise SertoolError(f"the corpora have fewer than two emotions in common ({each}); see --classes")
    if left_out := sorted(available - wanted):
        log.info("left out, as not every corpus has them: %s; --classes chooses others", some(left_out, 12))
    return sorted(wanted)


def select_classes(source: Store, classes: Sequence[str]) -> Store:
    """The clips of the named classes, or of the default ones. Assumed-neutral clips count as neutral."""
    wanted = set(map(canonical_emotion, classes or default_classes(source.clips)))
    available = {clip.training_label for clip in source.clips if clip.training_label}
    for name in sorted(wanted - available):
        raise unknown_name("class (no source clip has it)", name, sorted(available))
    if len(wanted) > MOST_CLASSES:
        raise SertoolError(f"the sources have {len(wanted)} different emotions; the limit is {MOST_CLASSES}")
    if len(wanted) < 2:
        raise UsageError("--classes: name at least two")
    return source.where(lambda clip: clip.training_label in wanted)
