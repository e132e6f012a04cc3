"""Recordings to the embeddings of their segments. This module creates every inference thread.

inputs -> decode and VAD workers (one recording each) -> DynamicBatcher -> encoder workers -> recordings, in order
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from queue import Queue, ShutDown
from typing import Any, NamedTuple

import numpy as np

from sertool.audio.files import AudioError
from sertool.audio.recording import Recording
from sertool.audio.segmentation import AudioSegment
from sertool.audio.stream import SAMPLE_RATE
from sertool.cores import core_count
from sertool.features.encoder import Encoder
from sertool.formats.manifest import Clip
from sertool.inference.batching import DynamicBatcher

_QUEUED_SECONDS_PER_CORE = 20
_PENDING_INPUTS_PER_CORE = 16
_torch_settings_lock = threading.Lock()


class AudioInput(NamedTuple):
    clip: Clip
    segments: Iterable[AudioSegment]  # lazy: iterating decodes, and may raise AudioError
    recording: Recording | None = None  # describes the audio once `segments` is exhausted


class EmbeddedSegment(NamedTuple):
    start: float
    end: float
    channel: int | None
    is_whole_clip: bool
    embedding: Any  # an array; inside the pipeline, its future
    speaker: str | None = None
    text: str | None = None

    @property
    def duration(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class EmbeddedRecording:
    clip: Clip
    segments: Sequence[EmbeddedSegment] = ()  # in time order
    audio_hash: str = ""
    duration: float = 0
    truncated: bool = False
    error: AudioError | None = None


class EmbeddingPipeline:
    """Holds no state between calls, so threads may share it."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def embed_one(self, audio: AudioInput) -> EmbeddedRecording:
        """A single segment is encoded on the caller's thread, and spread over the cores."""
        segments = iter(audio.segments)
        head = list(islice(segments, 2))
        audio = audio._replace(segments=chain(head, segments))
        if len(head) > 1:
            (recording,) = self.embed_all([audio])
            return recording
        encode = partial(self.encoder.encode_batch, use_all_cores=True)
        return _check_finite(_decode_input(audio, lambda samples: encode([samples])[0], nullcontext()))

    def embed_all(self, inputs: Iterable[AudioInput]) -> Iterator[EmbeddedRecording]:
        """Results in order. `inputs` is read on a thread of its own, so no result waits for a later input."""
        cores, batch_seconds = core_count(), self.encoder.max_batch_seconds
        batcher = DynamicBatcher(batch_seconds, _QUEUED_SECONDS_PER_CORE * cores + 2 * batch_seconds)
        pending: Queue[Future[EmbeddedRecording]] = Queue(_PENDING_INPUTS_PER_CORE * cores + round(batch_seconds))
        core_slots = threading.Semaphore(cores)  # both stages draw on it, so either can use every core
        encoder_count = 1 if batch_seconds else cores
        decoders, encoders = ThreadPoolExecutor(cores), ThreadPoolExecutor(encoder_count, initializer=_limit_torch)

        def submit_inputs() -> None:
            with suppress(ShutDown):
                try:
                    for audio in inputs:
                        pending.put(decoders.submit(_decode_input, audio, batcher.submit, core_slots))
                except BaseException as error:
                    (failure := Future[EmbeddedRecording]()).set_exception(error)
                    pending.put(failure)
                pending.shutdown()

        try:
            for _ in range(encoder_count):
                encoders.submit(self._encode_requests, batcher, nullcontext() if batch_seconds else core_slots)
            threading.Thread(target=submit_inputs, daemon=True).start()  # a daemon, as it may be blocked on stdin
            while True:
                try:
                    recording = pending.get().result()
                except ShutDown:
                    return
                segments = [segment._replace(embedding=segment.embedding.result()) for segment in recording.segments]
                yield _check_finite(replace(recording, segments=segments))
        finally:
            pending.shutdown(immediate=True)
            batcher.close()
            decoders.shutdown(wait=False, cancel_futures=True)  # one may be blocked on a read
            encoders.shutdown()

    def _encode_requests(self, batcher: DynamicBatcher, core_slot: AbstractContextManager) -> None:
        while batch := batcher.take_batch():
            try:
                with core_slot:
                    embeddings = self._encode_or_halve([request.samples for request in batch], batcher)
            except Exception as error:
                for request in batch:
                    request.embedding.set_exception(error)
            else:
                for request, embedding in zip(batch, embeddings, strict=True):
                    request.embedding.set_result(embedding)

    def _encode_or_halve(self, clips: list[np.ndarray], batcher: DynamicBatcher) -> list[np.ndarray]:
        """A batch that runs out of GPU memory is halved, and so are all later ones."""
        try:
            return self.encoder.encode_batch(clips)
        except getattr(sys.modules.get("torch"), "OutOfMemoryError", ()):
            if len(clips) == 1:
                raise
        half = len(clips) // 2
        batcher.max_batch_seconds = min(batcher.max_batch_seconds, half * max(map(len, clips)) / SAMPLE_RATE)
        return self._encode_or_halve(clips[:half], batcher) + self._encode_or_halve(clips[half:], batcher)


def _decode_input(
    audio: AudioInput, encode: Callable[[np.ndarray], Any], core_slot: AbstractContextManager
) -> EmbeddedRecording:
    segments, embedded = iter(audio.segments), list[EmbeddedSegment]()
    try:
        while True:
            with core_slot:  # released before `encode`, which blocks while the queue is full
                segment = next(segments, None)
            if segment is None:
                break
            span = segment.start, segment.end, segment.channel, segment.is_whole_clip
            embedded.append(EmbeddedSegment(*span, encode(segment.samples), segment.speaker, segment.text))
    except AudioError as error:
        return EmbeddedRecording(audio.clip, error=error)
    embedded.sort(key=lambda segment: (segment.start, segment.channel or 0))
    if not (source := audio.recording):
        return EmbeddedRecording(audio.clip, embedded)
    return EmbeddedRecording(audio.clip, embedded, source.audio_hash, source.duration, source.truncated)


def _check_finite(recording: EmbeddedRecording) -> EmbeddedRecording:
    if all(np.isfinite(segment.embedding).all() for segment in recording.segments):
        return recording
    error = AudioError(recording.clip.path, "not finite: its features hold NaN or infinity")
    return EmbeddedRecording(recording.clip, error=error)


def _limit_torch() -> None:
    """One clip on each core is faster than splitting every small matrix product across the cores."""
    if torch := sys.modules.get("torch"):
        with _torch_settings_lock:
            default_count = torch.get_num_threads()
            torch.set_num_threads(1)
            # That also set the default of threads yet to start, which only another thread can restore.
            restorer = threading.Thread(target=torch.set_num_threads, args=[default_count])
            restorer.start()
            restorer.join()
