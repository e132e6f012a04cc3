"""Test recordings built from short clips, in any container."""

import io

import av
import numpy as np

from sertool.audio.recording import Recording, load_audio
from sertool.audio.segmentation import VadSegmenter

SAMPLE_RATE = 16000


def is_one_utterance(clip):
    """VAD rightly rejects some of the demo's synthetic vowels."""
    segments = VadSegmenter().segment(Recording(clip.path, clip.path).read_chunks())
    return [segment.is_whole_clip for segment in segments] == [True]


def joined(clips, pause=2.0, lead=1.0):
    """The concatenated clips over a low noise floor, and the start and end of each."""
    parts, spans, start = [np.zeros(int(lead * SAMPLE_RATE))], [], lead
    for clip in clips:
        samples = load_audio(clip.path).samples
        spans.append((start, start + len(samples) / SAMPLE_RATE))
        parts += [samples, np.zeros(int(pause * SAMPLE_RATE))]
        start += len(samples) / SAMPLE_RATE + pause
    mono = np.concatenate(parts)
    return (mono + np.random.default_rng(0).normal(0, 1e-4, len(mono))).astype(np.float32), spans


def call(clips, crosstalk=0.0):
    """Stereo samples whose channels alternate, and each turn's channel, start and end."""
    mono, spans = joined(clips)
    stereo = np.random.default_rng(1).normal(0, 1e-4, (len(mono), 2))
    for turn, (start, end) in enumerate(spans):
        span = slice(int(start * SAMPLE_RATE), int(end * SAMPLE_RATE))
        stereo[span] += mono[span, None] * np.roll([1, crosstalk], turn)
    return stereo, [(turn % 2 + 1, *span) for turn, span in enumerate(spans)]


class _Pipe(io.BytesIO):
    """The muxer cannot seek back to write the duration."""

    def seekable(self):
        return False


def encoded(samples, container, codec, piped=False, rate=SAMPLE_RATE):
    return encode_tracks([(samples, codec, rate)], container, piped)


def encode_tracks(tracks, container, piped=False, map_time=lambda track_index, seconds: seconds):
    """`tracks` holds (samples at 16 kHz, codec, sample rate). `map_time` moves a packet, or drops it with None."""
    file, inputs = _Pipe() if piped else io.BytesIO(), []
    with av.open(file, "w", format=container) as output:
        for index, (samples, codec, sample_rate) in enumerate(tracks):
            layout = "mono" if samples.ndim == 1 else "stereo"
            stream = output.add_stream(codec, rate=sample_rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32).reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            inputs.append((index, stream, frame))
        packets = [
            (seconds, packet)
            for index, stream, frame in inputs
            for packet in stream.encode(frame) + stream.encode(None)
            if (seconds := map_time(index, float((packet.pts or 0) * packet.time_base))) is not None
        ]
        for seconds, packet in sorted(packets, key=lambda item: item[0]):
            packet.pts = packet.dts = round(seconds / packet.time_base)
            output.mux(packet)
    return file.getvalue()
