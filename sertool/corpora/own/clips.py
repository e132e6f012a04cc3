"""The rows of a user's own recordings, whether a table or their folders describe them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from sertool.corpora.catalogue import ASK_FOR_TABLE
from sertool.formats.emotions import EMOTIONS
from sertool.formats.field_values import clean_emotion, clean_gender, clean_speaker, clean_word
from sertool.formats.manifest import Clip, span_suffix

_AUXILIARY_NAME = re.compile(r"intens|strength|degree|level|confiden|certain|comment|remark|descri|(?<![a-z])notes?\b")


def own_clip(corpus: str, path: Path, fields: Mapping[str, str]) -> Clip:
    """A clip that has no id yet."""
    return Clip(
        id="",
        path=str(path),
        corpus=corpus,
        speaker=clean_speaker(fields.get("speaker")),
        emotion=clean_emotion(fields.get("emotion")),
        label=clean_word(fields.get("emotion")),
        language=clean_word(fields.get("language")) or ("zh" if corpus in ASK_FOR_TABLE else None),
        gender=clean_gender(fields.get("gender")),
    )


def mostly_emotions(texts: Iterable[str], mapped: Collection[str]) -> bool:
    """`mapped` holds the labels that the user has declared to be emotions."""
    known = [emotion in EMOTIONS or emotion in mapped for emotion in map(clean_emotion, texts) if emotion]
    return 2 * sum(known) >= len(known) > 0


def is_auxiliary_name(name: str) -> bool:
    """Whether a tier or control of this name qualifies a label, as emotion_intensity and comment do."""
    return bool(_AUXILIARY_NAME.search(name.lower().replace("_", " ")))


def with_ids(clips: list[Clip], root: Path) -> list[Clip]:
    """Name each clip by its path below the root, so that ids survive a move or a change of audio format."""
    paths = {clip.path: Path(clip.path) for clip in clips}
    below = {text: path.relative_to(root if path.is_relative_to(root) else path.anchor) for text, path in paths.items()}
    sharing = Counter(path.with_suffix("") for path in below.values())
    named = []
    for clip in clips:
        path = below[clip.path]
        key = path.with_suffix("") if sharing[path.with_suffix("")] == 1 else path
        part = span_suffix(clip.start, clip.end, clip.channel)
        named.append(replace(clip, id=f"{clip.corpus}/{key.as_posix()}{part}"))
    return named
