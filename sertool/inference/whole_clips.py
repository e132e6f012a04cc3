"""The features of clips that are each one utterance, with no VAD: what `featurize` stores."""

from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from sertool.audio.files import raise_or_skip_errors
from sertool.audio.recording import Recording, read_whole_clip
from sertool.audio.segmentation import AudioSegment
from sertool.features.encoder import Encoder
from sertool.formats.manifest import Clip
from sertool.formats.store import Store
from sertool.inference.inputs import open_recording
from sertool.inference.pipeline import AudioInput, EmbeddedRecording, EmbeddingPipeline
from sertool.phrases import counted, some
from sertool.progress import bar, log

LONG_SECONDS = 60


def embed_clips(
    clips: Sequence[Clip], encoder: Encoder, cached_hashes: Container[str] = ()
) -> Iterator[EmbeddedRecording]:
    """One result for each clip, in order. It has one segment, or none if its audio is in `cached_hashes`."""

    def read_segment(recording: Recording) -> Iterator[AudioSegment]:
        samples = read_whole_clip(recording)
        if recording.audio_hash not in cached_hashes:
            yield AudioSegment(0, recording.duration, recording.channel, samples, True)

    inputs = (AudioInput(clip, read_segment(recording := open_recording(clip)), recording) for clip in clips)
    long_paths, truncated_paths = list[str](), list[str]()
    for result in EmbeddingPipeline(encoder).embed_all(inputs):
        long_paths += [result.clip.path] * (result.duration > LONG_SECONDS)
        truncated_paths += [result.clip.path] * result.truncated
        yield result
    warn_of_long_clips(long_paths)
    if truncated_paths:
        log.warning(
            "%s cut off, and used as far as it goes: %s",
            counted(len(truncated_paths), "file"),
            some(truncated_paths, 3),
        )


def build_store(clips: Sequence[Clip], encoder: Encoder, skip_bad: bool = False) -> Store:
    """In memory, sorted by id."""
    results = list(bar(embed_clips(clips, encoder), "featurize", total=len(clips), unit="clip"))
    raise_or_skip_errors([result.error for result in results if result.error], len(clips), skip_bad)
    valid = sorted((result for result in results if not result.error), key=lambda result: result.clip.id)
    features = np.array([result.segments[0].embedding for result in valid])
    return Store(encoder.settings, [result.clip for result in valid], [result.audio_hash for result in valid], features)


def embed_waveforms(waveforms: Iterable, encoder: Encoder, count: int) -> np.ndarray:
    """The embeddings of the clips in an `audio` store."""
    inputs = (AudioInput(Clip("", "store"), [AudioSegment(0, 0, None, rows[:].ravel())]) for rows in waveforms)
    embeddings = []
    for result in bar(EmbeddingPipeline(encoder).embed_all(inputs), "encode", total=count, unit="clip"):
        if result.error:
            raise result.error
        embeddings.append(result.segments[0].embedding)
    return np.array(embeddings)


def warn_of_long_clips(paths: list[str]) -> None:
    if paths:
        advice = "each is taken as one utterance with one emotion, so cut them first with `fetch --utterances`"
        log.warning("%s over a minute long (%s): %s", counted(len(paths), "clip"), some(paths, 2), advice)
