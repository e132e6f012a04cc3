"""The features that an unfinished `featurize` has computed, kept beside its output for the rerun.

HDF5 does not survive a kill in mid-write. An append-only file does: the worst case is a torn last record.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.locking import lock_file

_HEADER = struct.Struct("<32sIII")  # audio hash, frames (0 for a vector), width, checksum


class Journal:
    def __init__(self, file: BinaryIO, settings_key: bytes) -> None:
        self._file = file
        self._places: dict[str, tuple[int, tuple[int, ...]]] = {}
        file.seek(0)
        if file.read(len(settings_key)) == settings_key:
            self._recover()
        else:
            file.truncate(0)
            file.write(settings_key)
        file.seek(0, os.SEEK_END)

    def _recover(self) -> None:
        intact, size = self._file.tell(), os.fstat(self._file.fileno()).st_size
        while len(header := self._file.read(_HEADER.size)) == _HEADER.size:
            audio_hash, frames, width, checksum = _HEADER.unpack(header)
            length = max(frames, 1) * width * 4
            if not 0 < length <= size or zlib.crc32(self._file.read(length), zlib.crc32(audio_hash)) != checksum:
                break
            self._places[audio_hash.decode()] = intact + _HEADER.size, (frames, width) if frames else (width,)
            intact = self._file.tell()
        self._file.truncate(intact)

    def __contains__(self, audio_hash: str) -> bool:
        return audio_hash in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def add(self, audio_hash: str, features: np.ndarray) -> None:
        key, data = audio_hash.encode(), np.ascontiguousarray(features, np.float32).data
        frames = len(features) if features.ndim == 2 else 0
        self._file.write(_HEADER.pack(key, frames, features.shape[-1], zlib.crc32(data, zlib.crc32(key))))
        place = self._file.tell()
        self._file.write(data)
        self._file.flush()
        self._places[audio_hash] = place, features.shape

    def shape(self, audio_hash: str) -> tuple[int, ...]:
        return self._places[audio_hash][1]

    def read(self, audio_hash: str) -> np.ndarray:
        place, shape = self._places[audio_hash]
        features = np.empty(shape, np.float32)
        os.preadv(self._file.fileno(), [features.data], place)
        return features


@contextmanager
def open_journal(output: Path, settings_key: str) -> Iterator[Journal]:
    """Hold the journal of an output, which also makes two jobs with one output take turns. Success removes it."""
    path = output.with_name(f".{output.name}.partial")
    try:
        with lock_file(output), path.open("a+b") as file:
            journal = Journal(file, settings_key.encode())
            try:
                yield journal
            except BaseException:
                if not len(journal):
                    path.unlink()
                raise
            path.unlink()
    except OSError as error:
        if error.filename not in (None, str(path)):
            raise
        raise SertoolError(f"{output}: cannot write: {error.strerror}") from None
