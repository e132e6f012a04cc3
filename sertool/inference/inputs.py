"""The pipeline's inputs, from audio files, directories, manifests, and audio or rows in memory."""

import hashlib
import io
import os
from collections.abc import Buffer, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from sertool.audio.decoding import Source
from sertool.audio.files import AudioError, find_audio_files
from sertool.audio.recording import Recording
from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import AudioArray
from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike
from sertool.formats.jsonlines import STDIN
from sertool.formats.manifest import Clip, build_file_clip, one_spelling_per_speaker, parse_clip, read_manifests
from sertool.inference.pipeline import AudioInput
from sertool.inference.segmenter import RecordingSegmenter

if TYPE_CHECKING:
    import torch

type ClipLike = PathLike | Clip | Mapping[str, Any]
type ClipsLike = ClipLike | Iterable[ClipLike]
type Waveform = np.ndarray | torch.Tensor | Sequence[float] | Sequence[Sequence[float]]
type AudioLike = ClipLike | bytes | bytearray | memoryview | BinaryIO | Waveform | AudioInput
_MANIFEST_SUFFIXES = (".jsonl", ".json", ".ndjson")


def list_inputs(inputs: ClipsLike) -> list[ClipLike]:
    return [inputs] if isinstance(inputs, str | os.PathLike | Clip | Mapping) else list(inputs)


def gather_clips(inputs: ClipsLike, allow_empty_directories: bool = False) -> list[Clip]:
    """`-` is a manifest on stdin. Duplicates are dropped."""
    clips: list[Clip] = []
    for item in list_inputs(inputs):
        if isinstance(item, Clip | Mapping):
            clips.append(convert_to_clip(item))
        elif (path := Path(item)) == STDIN or path.suffix.lower() in _MANIFEST_SUFFIXES or path.is_fifo():
            clips += read_manifests([path])
        elif not path.is_dir():
            clips.append(convert_to_clip(path))
        elif (files := find_audio_files(path)) or allow_empty_directories:
            clips += map(build_file_clip, files)
        else:
            raise SertoolError(f"{path}: no audio files in this directory")
    return one_spelling_per_speaker(list(dict.fromkeys(clips)))


def convert_to_clip(item: ClipLike) -> Clip:
    if isinstance(item, Clip):
        return item
    row = dict(item) if isinstance(item, Mapping) else {"path": item}
    try:
        return parse_clip(
            {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in row.items()}, Path()
        )
    except ValueError as error:
        raise SertoolError(f"{row.get('id') or row.get('path') or 'a row'}: {error}") from None


def convert_to_input(audio: Any, sample_rate: float | None, segmenter: RecordingSegmenter) -> AudioInput:
    """Audio in memory gets an id from its content, so that a report can tell its rows apart."""

    def build_input(clip: Clip, source: Source | None = None) -> AudioInput:
        return AudioInput(clip, segmenter.segment(recording := open_recording(clip, source)), recording)

    if isinstance(audio, AudioInput):
        return audio
    if isinstance(audio, str | os.PathLike | Clip | Mapping):
        return build_input(convert_to_clip(audio))
    try:
        if isinstance(audio, io.TextIOBase):
            raise AudioError("file", "is open as text; open it with 'rb'")
        if isinstance(audio, bytes | bytearray | memoryview):
            return build_input(_build_anonymous_clip("bytes", data := bytes(audio)), data)
        if callable(getattr(audio, "read", None)):
            data, name = audio.read(), getattr(audio, "name", None)
            return build_input(Clip(name, name) if isinstance(name, str) else _build_anonymous_clip("file", data), data)
        waveform = AudioArray.of(audio, sample_rate)
        return build_input(_build_anonymous_clip("array", waveform.array.ravel("K").data), waveform)
    except (OSError, ValueError) as error:
        return build_failed_input(Clip("file", "file"), f"unreadable: {error}")
    except AudioError as error:
        return build_failed_input(Clip(error.path, error.path), error.cause)


def open_recording(clip: Clip, source: Source | None = None) -> Recording:
    return Recording(clip.path if source is None else source, clip.path, clip.start, clip.end, clip.channel)


def build_failed_input(clip: Clip, cause: str) -> AudioInput:
    def raise_error() -> Iterator[AudioSegment]:
        yield from ()
        raise AudioError(clip.path, cause)

    return AudioInput(clip, raise_error())


def _build_anonymous_clip(name: str, content: Buffer) -> Clip:
    return Clip(f"{name}/{hashlib.sha256(content).hexdigest()[:16]}", name)
