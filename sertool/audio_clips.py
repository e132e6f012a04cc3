"""Short compressed clips for embedding in HTML pages."""

import io

from sertool.audio.recording import load_audio
from sertool.audio.stream import SAMPLE_RATE

CLIP_MIME_TYPE = "audio/mpeg"  # MP3 is the only compressed format that every browser build decodes
_BIT_RATE = 24_000  # 4 kB a second in base64


def encode_clip(path: str, start: float | None = None, end: float | None = None, channel: int | None = None) -> bytes:
    """The span as mono MP3. `channel` counts from 1, and None is the mix. Raises AudioError."""
    import av

    samples = load_audio(path, start, end, channel, min_seconds=0).samples
    frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3", options={"id3v2_version": "0"}) as container:
        stream = container.add_stream("libmp3lame", rate=SAMPLE_RATE, layout="mono", bit_rate=_BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
