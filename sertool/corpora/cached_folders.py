"""Folders in the cache that are made once, and that exist only when they are complete."""

from collections.abc import Callable
from pathlib import Path

from sertool.formats.cache import cache_folder
from sertool.formats.locking import lock_file


def cached_path(name: str) -> Path:
    return cache_folder() / "corpora" / name


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder of this name. `fill` makes it if need be, and finds in its draft whatever a failed run left."""
    folder = cached_path(name)
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_file(folder):
        if not folder.is_dir():
            draft = folder.with_name(f".{folder.name}.partial")
            draft.mkdir(exist_ok=True)
            fill(draft)
            draft.rename(folder)
    return folder
