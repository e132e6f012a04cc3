"""The copies that `augment` wrote, told from the recordings that they lie among."""

import os
import re
from pathlib import Path

import soundfile

from sertool.audio.stream import SAMPLE_RATE
from sertool.phrases import counted, some
from sertool.progress import log

_COPY_NAME = re.compile(r"([\w-]{1,40})-[0-9a-f]{16}\.wav")


def copy_stem(original: Path) -> str:
    """How the names of its copies start."""
    return re.sub(r"[^\w-]+", "_", original.stem)[:40]


def without_augmented(name: str, paths: list[Path]) -> list[Path]:
    """A copy has augment's kind of name, its audio format, and an original here. A user's file may have any two."""
    alike = {path: found[1] for path in paths if (found := _COPY_NAME.fullmatch(path.name)) and _has_its_format(path)}
    if not alike:
        return paths
    stems = {copy_stem(path) for path in paths if path not in alike}
    copies = {path for path, stem in alike.items() if stem in stems}
    for files, note in (
        (copies, "left out %s that `augment` made from these recordings: %s"),
        (alike.keys() - copies, "kept %s like the copies that `augment` makes, but with no original here: %s"),
    ):
        if files:
            log.warning("%s: " + note, name, counted(len(files), "file"), some(sorted(path.name for path in files), 3))
    return [path for path in paths if path not in copies]


def _has_its_format(path: Path) -> bool:
    try:
        header = soundfile.info(os.fsencode(path))
    except soundfile.LibsndfileError:
        return False
    return (header.format, header.subtype, header.samplerate, header.channels) == ("WAV", "PCM_24", SAMPLE_RATE, 1)
