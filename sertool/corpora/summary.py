"""What an import tells its user about what it found."""

from collections import Counter
from collections.abc import Sequence

from sertool.corpora.own.raters import NO_EMOTION
from sertool.formats.emotions import EMOTIONS
from sertool.formats.manifest import Clip
from sertool.phrases import counted, some
from sertool.progress import log


def summarise(name: str, clips: Sequence[Clip]) -> None:
    emotions = Counter(clip.emotion for clip in clips if clip.emotion)
    speakers = {clip.speaker for clip in clips} - {None}
    classes = [f"{emotion} {number}" for emotion, number in sorted(emotions.items())]
    if assumed_count := sum(clip.assumed_neutral for clip in clips):
        classes.append(f"assumed neutral {assumed_count}")
    if unlabelled := len(clips) - emotions.total() - assumed_count:
        classes.append(f"unlabelled {unlabelled}")
    amount = counted(len(clips), "synthetic clip" if clips[0].synthetic else "clip")
    voices = f", {counted(len(speakers), 'speaker')}" if speakers else ""
    log.info("%s: %s%s: %s", name, amount, voices, some(classes, 15))
    voted = {vote for clip in clips if isinstance(votes := clip.extra.get("votes"), dict) for vote in votes}
    if unknown := sorted({*emotions, *voted} - {*EMOTIONS, NO_EMOTION}):
        advice = "--map LABEL=EMOTION renames one"
        log.warning("%s: unknown labels, each kept as its own class: %s; %s", name, some(unknown, 15), advice)
    if not speakers:
        log.warning(
            "%s: no speakers are named, so its clips count as one speaker: it can be a source or a target as a whole, "
            "but cannot be split by speaker, and eval will not score it with a model trained on any of it",
            name,
        )
    elif nameless := sum(clip.speaker is None for clip in clips):
        log.warning("%s: %s with no speaker; together they count as one speaker", name, counted(nameless, "clip"))
