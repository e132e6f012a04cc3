"""`--map LABEL=EMOTION`: renaming and merging classes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from sertool.corpora.own.raters import NO_EMOTION, votes_of
from sertool.errors import unknown_name
from sertool.formats.emotions import canonical_emotion
from sertool.formats.field_values import clean_emotion, clean_word
from sertool.formats.manifest import Clip


class Relabelling:
    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.targets = {canonical_emotion(clean_word(old) or old): clean_emotion(new) for old, new in mapping.items()}
        self._seen: set[str] = set()

    def apply(self, clips: list[Clip]) -> list[Clip]:
        """A mapping may name the corpus's own label or the emotion that it became. `label` stays as it was."""
        if not self.targets and not any(map(votes_of, clips)):
            return clips
        labels = {clip.emotion: clip.label for clip in clips}  # so that a corpus's own code also renames its votes
        relabelled = []
        for clip in clips:
            votes: Counter[str] = Counter()
            for vote, count in votes_of(clip).items():
                votes[self._renamed(labels.get(vote) or vote, clean_emotion(vote)) or NO_EMOTION] += count
            extra = clip.extra | {"votes": votes} if votes else clip.extra
            relabelled.append(replace(clip, emotion=self._renamed(clip.label, clip.emotion), extra=extra))
        return relabelled

    def _renamed(self, label: str | None, emotion: str | None) -> str | None:
        names = [canonical_emotion(name) for name in (label, emotion) if name]
        self._seen.update(names)
        return next((self.targets[name] for name in names if name in self.targets), emotion)

    def check_used(self) -> None:
        """A mistyped label would otherwise leave two classes unmerged, and say nothing."""
        for label in self.targets:
            if label not in self._seen:
                raise unknown_name("--map label", label, sorted(self._seen))
