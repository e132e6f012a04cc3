"""Clips whose audio is not there, such as those that a clone left as Git LFS pointers."""

import math
from pathlib import Path

from sertool.audio.decoding import get_duration
from sertool.audio.files import LFS_POINTER, AudioError
from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.phrases import counted, some
from sertool.progress import log

_POINTER_BYTES = 1024  # the Git LFS specification's limit


def is_lfs_pointer(path: Path) -> bool:
    return path.stat().st_size < _POINTER_BYTES and path.read_bytes().startswith(LFS_POINTER)


def get_duration_or_infinity(path: str) -> float:
    """Infinity for an unreadable file, which `featurize` reports."""
    try:
        return get_duration(path)
    except AudioError:
        return math.inf


def raise_or_skip_errors(problem: str, skip_bad: bool) -> None:
    if not skip_bad:
        raise SertoolError(f"{problem} (--skip-bad leaves them out)")
    log.warning("%s (left out)", problem)


def without_pointers(clips: list[Clip], source: Path | str, skip_bad: bool) -> list[Clip]:
    pointers = {path for path in {clip.path for clip in clips} if is_lfs_pointer(Path(path))}
    if not pointers:
        return clips
    kept = [clip for clip in clips if clip.path not in pointers]
    names = some(sorted(Path(path).name for path in pointers))
    problem = f"{source}: {counted(len(pointers), 'Git LFS pointer')} in place of audio: {names}; run `git lfs pull`"
    if not kept:
        raise SertoolError(problem)
    raise_or_skip_errors(problem, skip_bad)
    return kept
