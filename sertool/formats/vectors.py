"""Vectors that were computed elsewhere, each under the key of its clip."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.jsonlines import read_rows

_MOST_DIMENSIONS = 16_384


def read_vectors(path: Path) -> dict[str, np.ndarray]:
    readers = {".npz": _from_npz, ".jsonl": _from_jsonl}
    if path.suffix.lower() not in readers:
        raise SertoolError(f"{path}: vectors come in .npz or .jsonl files")
    vectors: dict[str, np.ndarray] = {}
    for key, numbers in readers[path.suffix.lower()](path):
        try:
            vector = np.atleast_1d(np.asarray(numbers, np.float32).squeeze())
        except TypeError, ValueError:
            raise SertoolError(f"{path}: the vector of {key!r} is not a list of numbers") from None
        if vector.size > _MOST_DIMENSIONS:
            raise SertoolError(f"{path}: {key!r} has {vector.size} numbers; the limit is {_MOST_DIMENSIONS}")
        expected = next(iter(vectors.values()), vector).size
        if vector.shape != (expected,) or not expected:
            raise SertoolError(f"{path}: {key!r} has shape {vector.shape}; expected vectors, all of one length")
        if not np.array_equal(vectors.setdefault(key, vector), vector, equal_nan=True):
            raise SertoolError(f"{path}: {key!r} has two different vectors")
    return vectors


def _from_npz(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as file:
            if {"ids", "vectors"} <= set(file):
                yield from zip(file["ids"].astype(str).tolist(), file["vectors"], strict=True)
            else:
                yield from file.items()
    except (ValueError, zipfile.BadZipFile) as error:
        raise SertoolError(f"{path}: cannot read vectors: {error}") from None


def _from_jsonl(path: Path) -> Iterator[tuple[str, Any]]:
    for _, number, row in read_rows([path]):
        if "vector" not in row or not (key := row.get("id") or row.get("path")):
            raise SertoolError(f'{path}:{number}: needs an "id" or a "path", and a "vector"')
        yield str(key), row["vector"]
