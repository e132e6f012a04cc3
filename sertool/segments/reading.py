"""`predict --segments`: matches each recording to its spans in another tool's files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sertool.audio.files import AudioError
from sertool.errors import SertoolError, UsageError
from sertool.formats.atomic import PathLike
from sertool.phrases import some
from sertool.segments.file_ids import list_file_ids
from sertool.segments.parsing import PARSERS, Span, SpansByFileId, parse_segment_file

_STEM_QUALIFIER = re.compile(r"\.(transcript|[a-z]{2}(-[A-Za-z]{2,4})?)$")  # call.transcript.vtt, call.en-US.vtt


class SegmentSource:
    """A segment file, or a directory of them. Each transcript is applied to one recording at most."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files_by_id = _index_directory(path) if path.is_dir() else None
        self._spans_by_id = parse_segment_file(path) if self._files_by_id is None else {}
        self._recording_by_transcript: dict[str, str] = {}

    def find_spans(self, audio_path: PathLike) -> list[Span]:
        """Raises AudioError if this recording has no usable transcript, and UsageError if another one shares it."""
        if self._files_by_id is None:
            return self._spans_by_id[self._match_file_id(audio_path)]
        transcript_path = self._match_file(audio_path)
        try:
            spans_by_id = parse_segment_file(transcript_path)
        except SertoolError as error:
            raise AudioError(os.fspath(audio_path), str(error)) from None
        return spans_by_id[_select_file_id(spans_by_id, transcript_path, audio_path)]

    def check_recordings(self, audio_paths: Iterable[PathLike]) -> None:
        """Raise the UsageError of `find_spans` before any recording is scored."""
        for audio_path in audio_paths:
            try:
                self._match_file_id(audio_path) if self._files_by_id is None else self._match_file(audio_path)
            except AudioError:
                continue  # it fails alone, in `find_spans`

    def _match_file_id(self, audio_path: PathLike) -> str:
        file_id = _select_file_id(self._spans_by_id, self.path, audio_path)
        self._claim_transcript(f"{self.path} (file id {file_id})" if file_id else str(self.path), audio_path)
        return file_id

    def _match_file(self, audio_path: PathLike) -> Path:
        index = self._files_by_id or {}
        paths = next((index[name] for name in reversed(list_file_ids(audio_path)) if name in index), None)
        if not paths:
            expected = f"{Path(audio_path).stem} with a suffix among {', '.join(PARSERS)}"
            raise AudioError(os.fspath(audio_path), f"no segment file in {self.path}; expected {expected}")
        if len({path.with_suffix("") for path in paths}) > 1:
            raise AudioError(os.fspath(audio_path), f"several segment files match: {some(sorted(paths), 3)}")
        transcript_path = min(paths, key=lambda path: list(PARSERS).index(path.suffix.lower()))
        self._claim_transcript(str(transcript_path), audio_path)
        return transcript_path

    def _claim_transcript(self, transcript_name: str, audio_path: PathLike) -> None:
        """meeting.mp4 and meeting.m4a in one directory count as one recording."""
        first_path = self._recording_by_transcript.setdefault(transcript_name, os.fspath(audio_path))
        if len({Path(path).resolve().with_suffix("") for path in (first_path, audio_path)}) > 1:
            raise UsageError(
                f"{transcript_name}: describes one recording, but would apply to both {first_path} and {audio_path}; "
                "give --segments a directory with a file for each recording, under the same relative path"
            )


def open_segment_source(path: PathLike) -> SegmentSource:
    """A single file is parsed now. The files of a directory are parsed as their recordings come up."""
    if not Path(path).exists():
        raise SertoolError(f"{path}: no such file or directory")
    return SegmentSource(Path(path))


def _select_file_id(spans_by_id: SpansByFileId, transcript_path: Path, audio_path: PathLike) -> str:
    """A lone file id matches any name, since pyannote calls audio in memory "waveform"."""
    candidates = spans_by_id if len(spans_by_id) == 1 else reversed(list_file_ids(audio_path))
    if (file_id := next((name for name in candidates if name in spans_by_id), None)) is None:
        cause = f"{transcript_path} has no file id {list_file_ids(audio_path)[0]!r}, only {some(list(spans_by_id), 3)}"
        raise AudioError(os.fspath(audio_path), cause)
    return file_id


def _index_directory(directory: Path) -> dict[str, list[Path]]:
    """The segment files at any depth, under each file id that refers to them."""
    exact_index, qualified_index = defaultdict(list), defaultdict(list)
    for path in directory.rglob("[!.]*"):
        if path.suffix.lower() in PARSERS and path.is_file():
            for file_id in list_file_ids(path)[::2]:  # those without the suffix
                exact_index[file_id].append(path)
                qualified_index[_STEM_QUALIFIER.sub("", file_id)].append(path)
    if not exact_index:
        raise SertoolError(f"{directory}: no segment files; expected a suffix among {', '.join(PARSERS)}")
    return {**qualified_index, **exact_index}
