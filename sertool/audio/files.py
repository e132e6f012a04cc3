"""Audio file discovery, and the error for a file that cannot be used."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sertool.errors import SertoolError
from sertool.phrases import screenful
from sertool.progress import log

# Headerless telephony formats: the suffix gives the codec, as libsndfile names it, and the sample rate.
HEADERLESS_FORMATS = {
    **dict.fromkeys((".ulaw", ".ul"), ("ULAW", 8000)),
    **dict.fromkeys((".alaw", ".al"), ("ALAW", 8000)),
    **{f".sln{khz}": ("PCM_16", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    **{".sln": ("PCM_16", 8000), ".sln44": ("PCM_16", 44100), ".vox": ("VOX_ADPCM", 8000)},
}
LOSSY_SUFFIXES = frozenset(
    {".mp3", ".mp2", ".ogg", ".oga", ".opus", ".spx", ".m4a", ".m4b", ".aac", ".ac3", ".wma", ".amr", ".awb", ".gsm"}
    | {".mka", ".weba", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".mts"}
    | {".3gp", ".3ga", ".ogv", ".g722", ".vox"}
)
SUFFIXES = LOSSY_SUFFIXES | {".wav", ".wave", ".flac", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".w64"}
SUFFIXES |= {".rf64", ".sph", ".nist", ".voc", ".wv", ".ape", *HEADERLESS_FORMATS}
LFS_POINTER = b"version https://git-lfs"  # the first bytes of a Git LFS pointer file
AUDIO_MAGIC = re.compile(
    rb"(RIFF|RF64)....WAVE|fLaC|OggS|ID3[\2-\4]|FORM....AIF|#!AMR|\x1aE\xdf\xa3|....ftyp(M4A|mp4|iso|3gp|qt)", re.DOTALL
)
_TEMPORARY_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".bak", "~")
_NON_AUDIO_SUFFIXES = (".csv", ".tsv", ".xlsx", ".zip", ".tar", ".gz")


class AudioError(SertoolError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def find_audio_files(directory: Path) -> list[Path]:
    """Sorted and recursive. A directory that cannot be listed is an entry too, so that opening it reports the error."""
    errors: list[OSError] = []
    paths = list(filter(_is_audio_file, walk_files(directory, errors.append)))
    paths += [Path(error.filename) for error in errors if not isinstance(error, FileNotFoundError | NotADirectoryError)]
    return sorted(paths, key=str)


def walk_files(directory: Path, on_error: Callable[[OSError], object] | None = None) -> Iterator[Path]:
    """Follow symbolic links, visiting each directory once. Skip hidden entries and __MACOSX."""
    visited = set()
    for parent, subdirectories, files in os.walk(directory, onerror=on_error, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith(".") and name != "__MACOSX")
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _is_audio_file(path: Path) -> bool:
    """An audio suffix is sufficient, so that a corrupt file gets an error instead of being skipped."""
    if path.suffix.lower() in SUFFIXES:
        return True
    is_excluded = path.name.lower().endswith(_TEMPORARY_SUFFIXES + _NON_AUDIO_SUFFIXES)
    if is_excluded or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return bool(AUDIO_MAGIC.match(file.read(16)))


def raise_or_skip_errors(errors: list[AudioError], total: int, skip: bool) -> None:
    """Report every error. With `skip` they are warnings, unless more than half of the `total` clips failed."""
    if errors and (not skip or 2 * len(errors) > total):
        advice = ", which is too many to skip" if 2 * len(errors) > total else "; fix them, or pass --skip-bad"
        summary = f"{len(errors)} of {total} clips cannot be used{advice}. Finished work is kept"
        raise SertoolError("\n".join(screenful([*map(str, errors), summary])))
    for line in screenful([f"skipped {error}" for error in errors]):
        log.warning("%s", line)
