"""The public facade: a model, loaded once, that turns audio into prediction rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import BinaryIO

from sertool.audio.segmentation import VadSegmenter
from sertool.diarization.diarizer import SpeakerDiarizer
from sertool.errors import SertoolError, UsageError
from sertool.features.catalogue import resolve_encoder_name
from sertool.features.encoder import Encoder, FunctionEncoder, load_encoder
from sertool.features.onnx_encoder import OnnxEncoder
from sertool.formats.atomic import PathLike
from sertool.formats.manifest import Clip
from sertool.formats.store import settings_difference
from sertool.inference.inputs import AudioLike, convert_to_input, open_recording
from sertool.inference.pipeline import AudioInput, EmbeddingPipeline
from sertool.inference.results import RecordingPrediction
from sertool.inference.scorer import RecordingScorer
from sertool.inference.segmenter import RecordingSegmenter
from sertool.inference.windows import split_into_windows
from sertool.models.emotion_model import EmotionModel


class Recogniser:
    """`sertool.load` makes one. Any number of threads may use it at once."""

    def __init__(
        self, model: EmotionModel, classes: Sequence[str] = (), encoders: Sequence[str] = (), device: str = "auto",
        precision: str = "auto", *, class_prior: Mapping[str, float] | None = None, context: bool = True,
        num_speakers: int | None = None, segments: PathLike | None = None,
    ) -> None:  # fmt: skip
        self.model, self.scorer = model, RecordingScorer(model, classes, device, class_prior, context)
        self.classes, self.ratings = self.scorer.classes, list(model.run.scales)
        if encoders and len(encoders) != (expected_count := len(model.feature_settings.get("model", ()))):
            raise UsageError(f"--encoder: got {len(encoders)} encoders, but the model needs {expected_count}")
        self.feature_settings = model.feature_settings | (
            {"model": list(map(resolve_encoder_name, encoders))} if encoders else {}
        )
        if model.encoder_graph and (encoders or device not in ("auto", "cpu") or precision != "auto"):
            raise UsageError("an ONNX model holds its encoder, for the CPU: omit --encoder, --device and --precision")
        self._device, self._precision = device, precision
        self.segmenter = RecordingSegmenter(SpeakerDiarizer(num_speakers))
        if segments:
            from sertool.segments.reading import open_segment_source

            self.segmenter = replace(self.segmenter, segment_source=open_segment_source(segments))

    @cached_property
    def encoder(self) -> Encoder:
        if self.model.encoder_graph:
            return OnnxEncoder(self.model.encoder_graph)
        encoder = load_encoder(self.feature_settings, self._device, self._precision, self.model.lora_weights)
        if difference := settings_difference(self.model.feature_settings, encoder.settings):
            raise SertoolError(f"feature settings mismatch between the model and the encoder: {difference}")
        return encoder

    @cached_property
    def pipeline(self) -> EmbeddingPipeline:
        encoder, classifier = self.encoder, self.scorer.classifier
        if encoder.settings["kind"] != "logmel" or classifier.is_transductive:
            return EmbeddingPipeline(encoder)
        # The ResNet runs on the encoder workers, so that a long recording's spectrograms are not all kept.
        return EmbeddingPipeline(
            FunctionEncoder({}, lambda clip: classifier.pool_spectrogram(encoder.encode_batch([clip])[0]))
        )

    def predict(self, audio: AudioLike, rate: float | None = None) -> RecordingPrediction:
        """The row of a path, a manifest row, bytes, an open file, or a numpy or torch array with its sample `rate`."""
        recording = self.pipeline.embed_one(convert_to_input(audio, rate, self.segmenter))
        if recording.error:
            raise recording.error
        return next(self.scorer.score_recordings([recording]))

    def predict_many(
        self, inputs: Iterable[AudioLike], rate: float | None = None, *, window: float | None = None,
        hop: float | None = None,
    ) -> Iterator[RecordingPrediction]:  # fmt: skip
        """Rows in order, using every core. An input that cannot be used gets a row with `error`."""
        if isinstance(inputs, str | bytes | os.PathLike):
            raise SertoolError("predict_many takes a list of inputs; for one, use predict")
        recordings = (convert_to_input(audio, rate, self.segmenter) for audio in inputs)
        parts = (
            (part for audio in recordings for part in split_into_windows(audio, window, hop or window))
            if window
            else recordings
        )
        return self.scorer.score_recordings(self.pipeline.embed_all(parts))

    def stream(self, file: BinaryIO, name: str = "stdin") -> Iterator[RecordingPrediction]:
        """A row for each utterance of audio that is still arriving, as soon as the utterance ends."""
        from sertool.audio.containers import decode

        def read_utterances() -> Iterator[AudioInput]:
            chunks = open_recording(clip, decode(file, name, live=True)).read_chunks()
            for segment in self.segmenter.diarizer.assign_speakers_online(VadSegmenter().segment_stream(chunks)):
                yield AudioInput(clip, [segment])

        clip = Clip(name, name)
        return self.scorer.score_stream(self.pipeline.embed_all(read_utterances()))
