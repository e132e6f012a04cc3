"""Feature stores: HDF5 that plain h5py reads. docs/formats.md gives the layout."""

import json
import weakref
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike, as_paths, atomic_path
from sertool.formats.manifest import Clip
from sertool.formats.shards import Stamp, check_complete, digest
from sertool.formats.versions import STORE, check_format, made_with
from sertool.progress import log

FeatureSettings = dict[str, Any]
_WRITE_BLOCK_BYTES, _CHUNK_BYTES = 1 << 22, 1 << 16
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 4096, 64
# In one row. An encoder's numbers are hardly ever exactly zero. Statistics often are, though never all at once.
_MOST_ZEROS = {"whisper": 8, "hf": 8, "logmel": 8, "import": np.inf, "audio": np.inf}
_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)


@dataclass(frozen=True, slots=True)
class Frames:
    """One clip's spectrogram or samples, left on disk until it is sliced."""

    dataset: Any
    start: int
    stop: int
    path: Path
    kind: str

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.dataset.shape[1]

    def __getitem__(self, span: slice) -> np.ndarray:
        first, last, _ = span.indices(len(self))
        try:
            return _checked(self.dataset[self.start + first : self.start + last], self.kind)
        except _HDF5_ERRORS as error:
            raise _damaged(self.path, error) from None


def _checked(features: np.ndarray, kind: str) -> np.ndarray:
    """HDF5's checksum passes a chunk that is all zeros, and the first stores had none."""
    most = _MOST_ZEROS.get(kind, features.shape[1] - 1)
    for start in range(0, len(features), _ROWS_AT_ONCE):
        if not np.isfinite(block := features[start : start + _ROWS_AT_ONCE]).all():
            raise ValueError("some features are not finite")
        if (block == 0).any() and np.count_nonzero(block == 0, axis=1).max() > most:
            raise ValueError("a stretch of its features is zeroed")
    return features


def _damaged(path: Path, error: Exception) -> SertoolError:
    cause = "a checksum fails" if "filter returned failure" in str(error) else error
    return SertoolError(f"{path}: damaged store: {cause}; run `featurize` again to mend it")


@dataclass(frozen=True)
class Store:
    settings: FeatureSettings
    clips: list[Clip]
    hashes: list[str]
    features: np.ndarray  # (clips, dimensions), or one `Frames` for each clip

    @property
    def holds_vectors(self) -> bool:
        return self.features.ndim == 2

    @property
    def holds(self) -> str:
        """What a backbone must be able to read: "vectors", "logmel" or "audio"."""
        return "vectors" if self.holds_vectors else self.settings["kind"]

    def take(self, rows: Sequence[int] | np.ndarray) -> Store:
        rows = np.asarray(rows, dtype=int)
        if np.array_equal(rows, np.arange(len(self.clips))):  # a copy of a large store is worth avoiding
            return self
        return Store(self.settings, [self.clips[i] for i in rows], [self.hashes[i] for i in rows], self.features[rows])

    def joined(self, other: Store) -> Store:
        features = np.concatenate([self.features, other.features])
        return Store(self.settings, self.clips + other.clips, self.hashes + other.hashes, features)

    def where(self, wanted: Callable[[Clip], bool]) -> Store:
        return self.take([i for i, clip in enumerate(self.clips) if wanted(clip)])

    @property
    def corpora(self) -> list[str]:
        return sorted({clip.corpus for clip in self.clips})

    def fingerprint(self) -> str:
        """Changes with anything that a model could learn from, and not with where the files lie."""
        rows = [
            (clip.id, clip.speaker_id, clip.training_label, clip.parent, *[clip.ratings] * bool(clip.ratings))
            for clip in self.clips
        ]
        vectors = zlib.crc32(np.ascontiguousarray(self.features).data) if self.holds_vectors else None
        return digest([self.settings, rows, self.hashes, vectors])


@dataclass(frozen=True)
class StoreFile:
    store: Store
    skipped: list[dict[str, str]]
    shard: Stamp | None
    made_with: dict[str, str]


def write_store(
    output: Path,
    settings: FeatureSettings,
    clips: Sequence[Clip],
    hashes: Sequence[str],
    shapes: Sequence[tuple[int, ...]],
    features: Iterable[np.ndarray],
    skipped: Sequence[dict[str, str]] = (),
    shard: Stamp | None = None,
    precision: str = "float32",
) -> None:
    """`features` is consumed one clip at a time, so a store may be larger than memory."""
    import h5py  # which `predict` has no need of

    offsets = np.cumsum([0] + [shape[0] if len(shape) == 2 else 1 for shape in shapes])
    width = shapes[0][-1] if shapes else 0
    # Through a Python file, a full disk is an ordinary OSError; HDF5's own driver crashes when it then closes.
    # A cache of chunks would put that error off until it could no longer be caught.
    with atomic_path(output) as draft, draft.open("w+b") as raw, h5py.File(raw, "w", rdcc_nbytes=0) as file:
        file.attrs.update(format=STORE, settings=json.dumps(settings))
        file.attrs["made_with"] = json.dumps(made_with() | {"precision": precision})
        if shard:
            file.attrs["shard"] = json.dumps(shard)
        columns = {
            "id": [clip.id for clip in clips],
            "manifest": [json.dumps(clip.to_row()) for clip in clips],
            "audio_hash": hashes,
            "skipped": [json.dumps(entry) for entry in skipped],
        }
        for name, texts in columns.items():
            encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
            file.create_dataset(name, shape=len(encoded), data=encoded, dtype=h5py.string_dtype())
        file.attrs["checksum"] = _text_checksum(file.attrs["settings"], columns["manifest"], hashes)
        if shapes and len(shapes[0]) == 2:
            file.create_dataset("offsets", data=offsets, fletcher32=True)
        guard = (
            {"fletcher32": True, "chunks": (min(-(-_CHUNK_BYTES // 4 // width), offsets[-1]), width)} if width else {}
        )
        _fill(file.create_dataset("features", (offsets[-1], width), np.float32, **guard), features)


def _text_checksum(settings: str, rows: Iterable[str], hashes: Iterable[str]) -> int:
    """HDF5's own checksums do not reach text."""
    return zlib.crc32("".join([settings, *rows, *hashes]).encode())


def _fill(dataset: Any, features: Iterable[np.ndarray]) -> None:
    block, written, size = [], 0, 0
    for array in features:
        block.append(np.atleast_2d(array))
        size += len(block[-1])
        if size * dataset.shape[1] * 4 >= _WRITE_BLOCK_BYTES or written + size == len(dataset):
            dataset[written : written + size] = np.concatenate(block)
            block, written, size = [], written + size, 0


def open_store(path: Path) -> StoreFile:
    import h5py

    # Through a Python file HDF5 takes no lock, which cluster file systems often refuse, and cannot clash with a
    # caller's own handle. A store never changes in place.
    with ExitStack() as opened:
        raw = opened.enter_context(path.open("rb"))
        try:
            file = opened.enter_context(h5py.File(raw, "r"))
            check_format(file.attrs.get("format"), STORE, path)
            rows, hashes = (file[name].asstr()[:].tolist() for name in ("manifest", "audio_hash"))
            if file.attrs.get("checksum") not in (None, _text_checksum(file.attrs["settings"], rows, hashes)):
                raise ValueError("a checksum fails")
            settings, clips = json.loads(file.attrs["settings"]), [Clip.from_row(json.loads(row)) for row in rows]
            if "offsets" in file:
                dataset, offsets = file["features"], file["offsets"][:].tolist()
                features = np.fromiter(
                    (Frames(dataset, *span, path, settings["kind"]) for span in pairwise(offsets)), object
                )
                weakref.finalize(dataset, opened.pop_all().close)  # spectrograms are read as they are needed
            else:
                features = _checked(file["features"][:], settings["kind"])
            if not len(features) == len(clips) == len(hashes):
                raise ValueError("its datasets differ in length")
            skipped = [json.loads(entry) for entry in file["skipped"][:]]
            shard, made = json.loads(file.attrs.get("shard", "null")), json.loads(file.attrs["made_with"])
            return StoreFile(Store(settings, clips, hashes, features), skipped, shard, made)
        except _HDF5_ERRORS as error:
            if h5py.is_hdf5(path):
                raise _damaged(path, error) from None
            raise SertoolError(f"{path}: not a sertool store; `featurize` makes one") from None


def settings_difference(first: FeatureSettings, second: FeatureSettings) -> str:
    """Empty when features made with the two can be mixed. An encoder is known by its weights, not by its address."""
    differing = [name for name in first | second if first.get(name) != second.get(name) and name != "tuned_in"]
    if "kind" in differing:
        differing = ["kind"]
    elif "weights" not in differing:
        differing = [name for name in differing if name != "model"]
    elif len(differing) > 1:
        differing.remove("weights")
    return ", ".join(f"{name}={first.get(name)} against {name}={second.get(name)}" for name in differing)


def read_stores(stores: PathLike | Iterable[PathLike]) -> Store:
    """Join stores by id and sort by id, so that neither the order of rows nor of files matters."""
    paths = as_paths(stores)
    files = [open_store(path) for path in paths]
    check_complete(file.shard for file in files if file.shard)
    settings = files[0].store.settings
    for path, file in zip(paths, files, strict=True):
        if difference := settings_difference(settings, file.store.settings):
            raise SertoolError(f"{paths[0]} and {path} were made with different feature settings: {difference}")
    precisions = {str(file.made_with.get("precision")): path for path, file in zip(paths, files, strict=True)}
    if len(precisions) > 1 and "model" in settings:
        listing = ", ".join(f"{path} is {precision}" for precision, path in precisions.items())
        log.warning("the stores differ in precision (%s); `featurize --precision float32` makes them equal", listing)
    clips = [clip for file in files for clip in file.store.clips]
    hashes = [audio for file in files for audio in file.store.hashes]
    if not clips:
        raise SertoolError(f"{paths[0]}: holds no clips")
    rows: dict[str, int] = {}
    for row, clip in enumerate(clips):
        first = rows.setdefault(clip.id, row)
        if (hashes[first], clips[first].speaker_id, clips[first].emotion) != (
            hashes[row],
            clip.speaker_id,
            clip.emotion,
        ):
            holders = [str(path) for path, file in zip(paths, files, strict=True) if _holds(file, clip.id)]
            raise SertoolError(f"{' and '.join(holders)}: id {clip.id!r} names different audio, speakers or labels")
    parts, order = [file.store.features for file in files if file.store.clips], [rows[name] for name in sorted(rows)]
    features = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return Store(settings, [clips[row] for row in order], [hashes[row] for row in order], _reordered(features, order))


def _reordered(features: np.ndarray, order: list[int]) -> np.ndarray:
    """`features[order]`, in place and a few columns at a time, so that a large store is not held twice."""
    if features.ndim == 1:
        return features[order]
    for start in range(0, features.shape[1], _COLUMNS_AT_ONCE):
        part = features[:, start : start + _COLUMNS_AT_ONCE]
        part[: len(order)] = part[order]
    return features[: len(order)]


def _holds(file: StoreFile, clip_id: str) -> bool:
    return any(clip.id == clip_id for clip in file.store.clips)
