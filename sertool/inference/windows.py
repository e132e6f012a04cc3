"""`--window`: a recording as a series of fixed-length clips."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sertool.audio.files import AudioError
from sertool.audio.recording import MIN_CLIP_SECONDS, AudioChunk
from sertool.audio.segmentation import VadSegmenter
from sertool.audio.stream import SAMPLE_RATE
from sertool.diarization.diarizer import SpeakerDiarizer
from sertool.inference.inputs import build_failed_input
from sertool.inference.pipeline import AudioInput

_BY_CHANNEL = SpeakerDiarizer(num_speakers=1)  # a window is too short to diarize


def split_into_windows(audio: AudioInput, window: float, hop: float) -> Iterator[AudioInput]:
    """From the clip's start. The last window reaches its end, and absorbs a remainder under MIN_CLIP_SECONDS."""
    if not (recording := audio.recording):  # it has failed already
        yield audio
        return
    buffer, buffer_start, index = None, 0, 0
    window_length, min_length = round(window * SAMPLE_RATE), round(MIN_CLIP_SECONDS * SAMPLE_RATE)

    def get_window_offset() -> int:
        return round(index * hop * SAMPLE_RATE) - buffer_start

    def build_window(chunk: AudioChunk, is_last: bool) -> AudioInput:
        samples = chunk.samples[get_window_offset() :][: None if is_last else window_length]
        start, duration = round((audio.clip.start or 0) + index * hop, 6), len(samples) / SAMPLE_RATE
        clip = replace(audio.clip, id=f"{audio.clip.id}@{start}", start=start, end=round(start + duration, 6))
        segments = _BY_CHANNEL.assign_speakers(VadSegmenter().segment(iter([AudioChunk(chunk.channels, samples)])))
        return AudioInput(
            clip, segments, replace(recording, duration=duration, truncated=is_last and recording.truncated)
        )

    try:
        for chunk in recording.read_chunks():
            buffer = AudioChunk(chunk.channels, np.concatenate([buffer.samples, chunk.samples])) if buffer else chunk
            while get_window_offset() + window_length + min_length < len(buffer.samples):
                yield build_window(buffer, is_last=False)
                index += 1
            consumed = min(get_window_offset(), len(buffer.samples))
            buffer, buffer_start = AudioChunk(buffer.channels, buffer.samples[consumed:]), buffer_start + consumed
    except AudioError as error:
        yield build_failed_input(audio.clip, error.cause)
        return
    if buffer and len(buffer.samples) >= min_length:
        yield build_window(buffer, is_last=True)
