"""The audio file that a table's cell means."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from sertool.audio.files import SUFFIXES, find_audio_files

_SERVED = re.compile(r"/data/local-files/\?d=|/data/upload/|upload/|(https?|s3|gs)://")  # how Label Studio names a file
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def _as_uploaded(name: str) -> str:
    """Label Studio's spelling of a file's name."""
    return re.sub(r"[^-\w.]", "", _folded((name,))[0].replace(" ", "_"))


def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Names as Windows and macOS compare them, less the audio suffix."""
    *folders, name = (unicodedata.normalize("NFC", part).casefold() for part in parts)
    stem, dot, suffix = name.rpartition(".")
    return (*folders, stem if dot + suffix in SUFFIXES else name)


class AudioPaths:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def audio(self) -> list[Path]:
        return find_audio_files(self.root)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.audio:
            index[_folded((path.name,))[0]].append(path)
        return index

    @cached_property
    def _by_upload(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.audio:
            index[_as_uploaded(path.name)].append(path)
        return index

    def candidates(self, cell: str) -> list[Path]:
        found = self._named(cell)
        if found or not (_SERVED.match(cell) or _UPLOAD_PREFIX.match(cell)):
            return found
        served = unquote(cell.split("?d=")[-1].partition("?")[0])
        name = served.rpartition("/")[2]
        if _UPLOAD_PREFIX.match(name):
            return self._named(name) or self._by_upload.get(_as_uploaded(_UPLOAD_PREFIX.sub("", name)), [])
        return self._named("/" + served.lstrip("/")) or self._named(served)

    def _named(self, cell: str) -> list[Path]:
        """The cell may lack leading folders or the suffix, or come from another machine. It may not contradict."""
        for spelling in (cell, cell.replace("\\", "/")):
            exact = os.path.abspath(self.root / os.path.expanduser(spelling))  # noqa: PTH100, PTH111
            if os.path.isfile(exact):  # noqa: PTH113 - unlike Path.is_file, accepts any text
                return [Path(exact)]
        written = PureWindowsPath(cell)
        if not written.name:
            return []
        wanted = _folded(written.parts)
        found = {}
        for path in self._by_stem.get(wanted[-1], ()):
            below_root = _folded(path.relative_to(self.root).parts)
            if written.anchor and wanted[-len(below_root) :] == below_root:
                depth = len(below_root)
            elif _folded(path.parts)[-len(wanted) :] == wanted:
                depth = below_root == wanted
            else:
                continue
            found[path] = (depth, path.suffix.lower() == written.suffix.lower())
        best = max(found.values(), default=None)
        return [path for path, fit in found.items() if fit == best]
