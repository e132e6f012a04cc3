"""Embedded recordings to prediction rows: the classifier, speaker context and the class prior."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import accumulate, batched, pairwise

import numpy as np

from sertool.errors import UsageError, unknown_name
from sertool.formats.emotions import canonical_emotion
from sertool.formats.jsonlines import Row
from sertool.formats.manifest import Clip
from sertool.formats.shards import digest
from sertool.inference.classifier import BLOCK_SIZE, EmotionClassifier
from sertool.inference.pipeline import EmbeddedRecording
from sertool.inference.results import (
    Prediction,
    RecordingPrediction,
    build_prediction,
    build_row,
    build_segment_clip,
    build_segment_prediction,
)
from sertool.models.class_prior import validate_class_prior
from sertool.models.emotion_model import EmotionModel
from sertool.scoring.calibration import softmax

_MIN_SPEAKER_UTTERANCES = 4
_STREAM_HISTORY = 100  # utterances of each speaker


class RecordingScorer:
    def __init__(
        self, model: EmotionModel, classes: Sequence[str] = (), device: str = "auto",
        class_prior: Mapping[str, float] | None = None, use_context: bool = True,
    ) -> None:  # fmt: skip
        self.model, self.classifier = model, EmotionClassifier(model, device)
        self.uses_context_model = use_context and model.context is not None
        self.classes = sorted(set(map(canonical_emotion, classes))) or model.default_classes or model.classes
        for name in set(self.classes) - set(model.classes):
            raise unknown_name("class (the model lacks it)", name, model.classes)
        if classes and len(self.classes) < 2:
            raise UsageError("--classes: name at least two")
        self.class_indices = [model.classes.index(name) for name in self.classes]
        # The model's own prior describes conversations, so it is context. The user's applies to every clip.
        self._is_prior_explicit = class_prior is not None
        prior = model.class_prior if use_context else {}
        prior = prior if class_prior is None else validate_class_prior(class_prior, model.classes)
        self.class_prior = {name: weight for name, weight in sorted(prior.items()) if name in model.classes}
        self._log_prior = np.log([prior.get(name, 1) for name in model.classes])
        self._run = asdict(model.run)
        self._speaker_ids, self._audio_hashes = set(model.speaker_ids), set(model.audio_hashes)

    def score_recordings(self, recordings: Iterable[EmbeddedRecording]) -> Iterator[RecordingPrediction]:
        """A transductive model yields nothing until it has every recording."""
        for group in [list(recordings)] if self.classifier.is_transductive else ([one] for one in recordings):
            order = sorted(range(len(group)), key=lambda index: group[index].clip.id)
            logits, ratings = self._classify_segments([group[index] for index in order])
            bounds = pairwise(accumulate((len(group[index].segments) for index in order), initial=0))
            for index, (start, stop) in sorted(zip(order, bounds, strict=True)):
                yield self._build_recording_row(group[index], logits[start:stop], ratings[start:stop])

    def score_stream(self, utterances: Iterable[EmbeddedRecording]) -> Iterator[RecordingPrediction]:
        """Each input is the next segment of one recording."""
        histories: dict[object, deque] = defaultdict(lambda: deque(maxlen=_STREAM_HISTORY))
        for utterance in utterances:
            if utterance.error:
                raise utterance.error
            clip, (segment,) = utterance.clip, utterance.segments
            (logits,), (ratings,) = self._classify_segments([utterance])
            if self.uses_context_model:
                history = histories[segment.speaker, segment.channel]
                history.append((logits, segment.embedding, segment.duration))
                logits = self.classifier.apply_context(clip, *map(np.stack, zip(*history, strict=True)))[-1]
            prediction = self.build_prediction(self.compute_scores(logits + self._log_prior), ratings)
            fields = {"segments": [build_segment_prediction(clip, segment, prediction)], "no_speech": False}
            yield build_row(build_segment_clip(clip, segment), prediction | fields, self._describe_prediction_run(clip))

    def compute_scores(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits[..., self.class_indices])

    def build_prediction(self, scores: np.ndarray, ratings: np.ndarray) -> Prediction:
        return build_prediction(self.classes, scores, list(self.model.run.scales), ratings)

    def is_in_training_set(self, clip: Clip, audio_hash: str) -> bool:
        # An ONNX export holds the digests of the speaker ids.
        return audio_hash in self._audio_hashes or bool({clip.speaker_id, digest(clip.speaker_id)} & self._speaker_ids)

    def describe_run(self, corpus: str, **overrides: object) -> Row:
        """A corpus seen only in pretraining is target audio, whatever the method. Fine-tuning read its labels too."""
        run = self._run | overrides
        if self.classes != self.model.classes:
            run["answers"] = self.classes
        if corpus in (self.model.run.pretrained or "").split("+") and corpus not in self.model.run.sources:
            run["used_target_audio"] = True
            run["used_target_labels"] = self.model.run.used_target_labels or bool(self.model.lora_weights)
        return run

    def _describe_prediction_run(self, clip: Clip, audio_hash: str = "") -> Row:
        # Every clip is predicted, but a report must not take one from the training set for a fair test.
        is_seen = (clip.emotion or clip.ratings) and (clip.parent or self.is_in_training_set(clip, audio_hash))
        return self.describe_run(
            clip.corpus, include_seen=bool(is_seen), context=self.uses_context_model, class_prior=self.class_prior
        )

    def _classify_segments(self, recordings: list[EmbeddedRecording]) -> tuple[np.ndarray, np.ndarray]:
        pairs = [(recording.clip, segment.embedding) for recording in recordings for segment in recording.segments]
        if not pairs:
            return np.empty(0), np.empty(0)
        outputs = []
        for block in batched(pairs, len(pairs) if self.classifier.is_transductive else BLOCK_SIZE, strict=False):
            clips, embeddings = zip(*block, strict=True)
            features = np.stack(embeddings) if embeddings[0].ndim == 1 else np.fromiter(embeddings, object)
            outputs.append(self.classifier.classify_embeddings(clips, features)[:2])
        logits, ratings = map(np.concatenate, zip(*outputs, strict=True))
        return logits, ratings

    def _apply_speaker_context(
        self, recording: EmbeddedRecording, logits: np.ndarray, durations: np.ndarray
    ) -> np.ndarray:
        """A speaker with few utterances may be another's outburst, so their context is the whole channel."""
        indices_by_speaker, indices_by_channel = defaultdict(list), defaultdict(list)
        for index, segment in enumerate(recording.segments):
            indices_by_speaker[segment.speaker, segment.channel].append(index)
            indices_by_channel[segment.channel].append(index)
        speaker_groups = [group for group in indices_by_speaker.values() if len(group) >= _MIN_SPEAKER_UTTERANCES]
        pooled_channels = {key[1] for key, group in indices_by_speaker.items() if len(group) < _MIN_SPEAKER_UTTERANCES}
        refined = np.empty(logits.shape)
        for indices in (*(indices_by_channel[channel] for channel in pooled_channels), *speaker_groups):
            features = [recording.segments[index].embedding for index in indices]
            refined[indices] = self.classifier.apply_context(
                recording.clip, logits[indices], features, durations[indices]
            )
        return refined

    def _build_recording_row(
        self, recording: EmbeddedRecording, logits: np.ndarray, ratings: np.ndarray
    ) -> RecordingPrediction:
        fields: Row = {"prediction": None, "scores": None}
        segments = []
        if recording.segments:
            is_conversation = len(recording.segments) > 1
            durations = np.array([segment.duration for segment in recording.segments])
            if is_conversation and self.uses_context_model:
                logits = self._apply_speaker_context(recording, logits, durations)
            scores = self.compute_scores(logits + self._log_prior * (is_conversation or self._is_prior_explicit))
            for segment, *outputs in zip(recording.segments, scores, ratings, strict=True):
                segments.append(build_segment_prediction(recording.clip, segment, self.build_prediction(*outputs)))
            fields = dict(
                self.build_prediction(*(durations @ values / durations.sum() for values in (scores, ratings)))
            )
        fields |= {"segments": segments, "no_speech": not (segments or recording.error)}
        fields |= {"error": recording.error.cause} if recording.error else {"duration": round(recording.duration, 3)}
        fields |= {"cut_off": True} if recording.truncated else {}
        return build_row(recording.clip, fields, self._describe_prediction_run(recording.clip, recording.audio_hash))
