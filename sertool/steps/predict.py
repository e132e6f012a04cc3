"""`predict`: a model and audio to predictions, with no store between them."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from sertool.audio.files import AudioError
from sertool.audio.recording import MIN_CLIP_SECONDS
from sertool.errors import SertoolError, UsageError
from sertool.formats.atomic import PathLike, output_file, write_text
from sertool.formats.jsonlines import STDIN, to_line
from sertool.formats.manifest import Clip
from sertool.formats.outputs import check_output
from sertool.formats.shards import Shard, digest
from sertool.formats.updating import stamp_of
from sertool.formats.updating import update as update_file
from sertool.inference.inputs import ClipsLike, gather_clips
from sertool.inference.recogniser import Recogniser
from sertool.inference.results import RecordingPrediction
from sertool.inference.stdin import open_audio_stream, read_requests
from sertool.models.loading import load_model
from sertool.progress import bar
from sertool.segments.writing import SEGMENT_FORMATS, check_recording_count, format_segments


def predict(model: PathLike | None, clips: ClipsLike, **options: Any) -> Iterator[RecordingPrediction]:
    """Yield a row for each clip, or each window of it, as it is ready. A clip that cannot be used gets an `error`.

    `model` None is the built-in one. The options are the fields of `PredictJob`.
    """
    return PredictJob(model, **options).predict_clips(gather_clips(clips))


@dataclass
class PredictJob:
    model: PathLike | None
    classes: Sequence[str] = ()
    window: float | None = None
    hop: float | None = None
    shard: str | None = None
    encoders: Sequence[str] = ()
    device: str = "auto"
    precision: str = "auto"
    class_prior: Mapping[str, float] | None = None
    context: bool = True
    num_speakers: int | None = None
    segments: PathLike | None = None

    def __post_init__(self) -> None:
        if self.hop is not None and self.window is None:
            raise UsageError("--hop needs --window")
        hop = 1 if self.hop is None else self.hop
        if self.window is not None and not (MIN_CLIP_SECONDS <= self.window < 1e6 and 0.01 <= hop < 1e6):
            raise UsageError(f"--window must be at least {MIN_CLIP_SECONDS} s, and --hop at least 0.01 s")
        if self.window is not None and (self.segments or self.num_speakers):
            raise UsageError("--window goes with neither --segments nor --num-speakers")
        self.shows_table = False
        options = self.classes, self.encoders, self.device, self.precision
        self.recogniser = Recogniser(
            load_model(self.model),
            *options,
            class_prior=self.class_prior,
            context=self.context,
            num_speakers=self.num_speakers,
            segments=self.segments,
        )

    @cached_property
    def options_digest(self) -> str:
        """Covers everything but the clip that changes a row."""
        model, precision = self.recogniser.model, self.recogniser.encoder.precision
        scoring = [model.class_prior, self.class_prior, self.context, self.num_speakers]
        return digest([model.run.model, self.recogniser.classes, self.window, self.hop, precision, scoring])

    def compute_cache_key(self, clip: Clip) -> str:
        """With `--segments`, an edited transcript counts as a changed file."""
        spans: Sequence = ()
        with suppress(AudioError):  # the clip's own row reports it
            spans = source.find_spans(clip.path) if (source := self.recogniser.segmenter.segment_source) else ()
        return stamp_of(clip, self.options_digest + digest([bool(self.segments), spans]))

    def predict_clips(self, clips: list[Clip]) -> Iterator[RecordingPrediction]:
        shard_fields: Any = {}
        if self.shard:
            self._require_inductive_model("--shard")
            clips, shard_fields["shard"] = Shard.parse(self.shard).take(clips, [clip.id for clip in clips])
        if source := self.recogniser.segmenter.segment_source:
            source.check_recordings(clip.path for clip in clips)
        # The cache key is taken before the file is read, so a file that is still growing will count as changed.
        keyed = (
            replace(clip, extra=clip.extra | _read_date(clip) | {"stamp": self.compute_cache_key(clip)})
            for clip in clips
        )
        rows = self.recogniser.predict_many(keyed, window=self.window, hop=self.hop)
        if not self.shows_table:  # whose lines show the progress themselves
            rows = iter(bar(rows, "predict", total=None if self.window else len(clips), unit="clip"))
        return (row | shard_fields for row in rows)

    def write(
        self, inputs: Sequence[Path], output: PathLike | None, update: bool = False, stream: bool = False
    ) -> None:
        """The whole command. Failed clips raise SertoolError once the others have been written."""
        file, failures, reads_stdin = output_file(output), _FailureLog(), list(inputs) in ([], [STDIN])
        self.shows_table = not file and sys.stdout.isatty()
        check_output(file, kind := _get_output_kind(file), [*inputs, *filter(None, [self.segments])])
        if update and (kind != "predictions" or not file or self.shard or stream):
            raise UsageError("--update needs -o FILE.jsonl, and goes with neither --shard nor --stream")
        if stream:
            if not reads_stdin or self.window or self.shard or self.segments or sys.stdin.isatty():
                raise UsageError(
                    "--stream reads audio that is piped to stdin, and takes no files, --window, --segments or --shard"
                )
            self._require_inductive_model("--stream")
            _ = self.recogniser.pipeline  # while a signal can still stop a download
            with open_audio_stream() as audio:
                self._write_rows(self.recogniser.stream(audio), file, list_all=True)
        elif update and file:
            self._require_inductive_model("--update")
            for missing in (path for path in inputs if path != STDIN and not path.exists()):
                raise SertoolError(f"{missing}: no such file or folder")
            clips = gather_clips(inputs or "-", allow_empty_directories=True)
            deque(failures.record(update_file(file, clips, self.compute_cache_key, self.predict_clips)), 0)
        elif reads_stdin and not (file or self.shard):
            self._require_inductive_model("rows on stdin; name the manifest, or give -o")
            rows = self.recogniser.predict_many(read_requests(), window=self.window, hop=self.hop)
            self._write_rows(failures.record(rows), file)
        else:
            clips = gather_clips(inputs or "-")
            if file and kind == "segments":
                check_recording_count(file.suffix, len({clip.path for clip in clips}))
            rows = self.predict_clips(clips)
            self._write_rows(failures.record(rows, file if file and file.exists() else None), file)
        failures.raise_if_any()

    def _write_rows(self, rows: Iterable[Any], file: Path | None, list_all: bool = False) -> None:
        if file and _get_output_kind(file) == "segments":
            write_text(format_segments(rows, file.suffix), file)
        elif _get_output_kind(file) == "utterances" or self.shows_table:
            from sertool.report.render.utterances import csv_lines, terminal_lines

            names = self.recogniser.classes, self.recogniser.ratings
            write_text(csv_lines(rows, *names) if file else terminal_lines(rows, every=list_all), file)
        else:
            write_text(map(to_line, rows), file)

    def _require_inductive_model(self, option: str) -> None:
        if self.recogniser.scorer.classifier.is_transductive:
            raise UsageError(f"{self.model}: normalizes by the clips being scored together, so it cannot take {option}")


def _get_output_kind(file: Path | None) -> str:
    suffix = file.suffix.lower() if file else ""
    return "segments" if suffix in SEGMENT_FORMATS else "utterances" if suffix == ".csv" else "predictions"


def _read_date(clip: Clip) -> dict[str, str]:
    """The date by which `report` sorts and filters, which outlasts the file. A manifest may give its own."""
    if "modified" not in clip.extra:
        with suppress(OSError, ValueError):
            modified = datetime.fromtimestamp(Path(clip.path).stat().st_mtime).astimezone()
            return {"modified": modified.isoformat(timespec="seconds")}
    return {}


class _FailureLog:
    def __init__(self) -> None:
        self.messages: list[str] = []

    def record(self, rows: Iterable[Any], old_output: Path | None = None) -> Iterator[Any]:
        """If most inputs failed, raises before the last row is written, which leaves `old_output` unchanged."""
        input_count, previous_key = 0, None
        for row in rows:
            input_count += row.get("stamp") != previous_key  # the windows of a clip share its key
            previous_key = row.get("stamp")
            if "error" in row:
                self.messages.append(f"{row['path']}: {row['error']}")
            yield row
        if old_output and 2 * len(self.messages) > input_count:
            self.messages.append(
                f"{old_output}: left as it was, since {len(self.messages)} of {input_count} inputs failed"
            )
            self.raise_if_any()

    def raise_if_any(self) -> None:
        if self.messages:
            raise SertoolError("\n".join(self.messages))
