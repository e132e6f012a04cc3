"""What `--from` points at: a folder, an archive, a label table, or a folder with one of those for each corpus."""

import os
from functools import partial
from pathlib import Path

from sertool.audio.files import find_audio_files
from sertool.corpora.cached_folders import cached_folder
from sertool.corpora.catalogue import CORPORA, catalogue_name
from sertool.corpora.missing_audio import is_lfs_pointer
from sertool.errors import SertoolError, UsageError
from sertool.formats.emotions import EMOTIONS, canonical_emotion
from sertool.formats.shards import digest
from sertool.phrases import some
from sertool.progress import log

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def find_source(name: str, source: Path, *, shared: bool) -> Path:
    """The folder or table that holds one corpus. `shared` says that other corpora come from the same source."""
    place = _opened(Path(os.path.abspath(source)))  # noqa: PTH100 - resolve() would rename symbolic links
    if shared and not place.is_dir():
        raise UsageError(f"{source}: a table holds one corpus; give one name with it")
    if place.is_dir() and (shared or name in CORPORA):
        suffixes = ARCHIVE_SUFFIXES if name in CORPORA else ARCHIVE_SUFFIXES + TABLE_SUFFIXES
        children = [child for child in sorted(place.iterdir()) if _holds(child, name, suffixes)]
        children = [child for child in children if child.is_dir()] or children
        if len(children) > 1:
            raise SertoolError(f"{source}: {some([child.name for child in children])} could each be {name}; name one")
        if children:
            return _opened(children[0])
        if name not in CORPORA:
            raise SertoolError(f"{source}: no folder of audio, archive or table named {name}")
    elif place.is_dir() and (child := _find_own_corpus(name, place)):
        log.info("%s: reading only %s, which has the corpus's name", name, child)
        return _opened(child)
    return place


def _find_own_corpus(name: str, directory: Path) -> Path | None:
    """The subdirectory or archive with the corpus's name, if `directory` also contains other audio."""
    if canonical_emotion(name) in EMOTIONS or (directory / "wav.scp").is_file():  # calm/ is a class, not a corpus
        return None
    children = [child for child in sorted(directory.iterdir()) if _holds(child, name, ARCHIVE_SUFFIXES)]
    children.sort(key=lambda child: (not child.is_dir(), child.name != name))
    if not children:
        return None
    has_other_audio = any(not path.is_relative_to(children[0]) for path in find_audio_files(directory))
    return children[0] if has_other_audio else None


def _holds(child: Path, name: str, suffixes: tuple[str, ...]) -> bool:
    def matches_name(stem: str) -> bool:
        return catalogue_name(stem).lower() == name.lower()

    if child.is_dir():
        return matches_name(child.name) and ((child / "wav.scp").is_file() or bool(find_audio_files(child)))
    return any(matches_name(child.name[: -len(end)]) for end in suffixes if child.name.lower().endswith(end))


def _opened(path: Path) -> Path:
    """An archive is unpacked into the cache, once."""
    if not path.exists():
        raise SertoolError(f"{path}: no such file or folder")
    if path.is_dir():
        return path
    if is_lfs_pointer(path):
        raise SertoolError(f"{path}: a Git LFS pointer, not the file itself; run `git lfs pull` in its repository")
    if path.name.lower().endswith((*TABLE_SUFFIXES, ".json")):
        return path
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        raise UsageError(
            f"{path}: --from takes a folder, a zip or tar archive, a CSV, TSV or xlsx table, or Label Studio's JSON"
        )
    from sertool.corpora.archives import unpack

    status = path.stat()
    version = digest([str(path.resolve()), status.st_size, status.st_mtime_ns])
    return cached_folder(f"unpacked/{path.name[:48]}-{version}", partial(unpack, path))


def files_ending(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.lower().endswith(suffixes) and path.name[0] != ".")


def archive_hint(folder: Path) -> str:
    """Advice to add to the message about a folder with no audio."""
    archives = [path.name for path in files_ending(folder, ARCHIVE_SUFFIXES)]
    return f"; unpack {some(archives)} there, or give --from an archive" if archives else ""
