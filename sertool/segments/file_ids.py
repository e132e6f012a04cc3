"""The names by which a segment file refers to a recording."""

import os
import re
import unicodedata
from pathlib import PurePath


def normalize_file_id(name: str) -> str:
    """An RTTM field cannot hold whitespace, and macOS decomposes accents in file names."""
    return re.sub(r"\s", "_", unicodedata.normalize("NFC", name))


def list_file_ids(audio_path: str | os.PathLike[str]) -> list[str]:
    """From the least to the most specific: call, call.wav, monday/call, monday/call.wav, and so on."""
    path = PurePath(os.path.abspath(audio_path))  # noqa: PTH100 - a symbolic link keeps its own name
    directories = path.parts[1:-1]
    return [
        normalize_file_id("/".join((*directories[index:], name)))
        for index in range(len(directories), -1, -1)
        for name in (path.stem, path.name)
    ]
