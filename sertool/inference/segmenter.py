"""Where a recording's segments and speakers come from: VAD and diarization, or another tool's file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import tee
from typing import TYPE_CHECKING

from sertool.audio.recording import Recording
from sertool.audio.segmentation import AudioSegment, VadSegmenter
from sertool.diarization.diarizer import SpeakerDiarizer

if TYPE_CHECKING:
    from sertool.segments.reading import SegmentSource


@dataclass(frozen=True)
class RecordingSegmenter:
    diarizer: SpeakerDiarizer = field(default_factory=SpeakerDiarizer)
    segment_source: SegmentSource | None = None  # from `--segments`

    def segment(self, recording: Recording) -> Iterator[AudioSegment]:
        if not self.segment_source:
            yield from self.diarizer.assign_speakers(VadSegmenter().segment(recording.read_chunks()))
            return
        from sertool.segments.cutting import cut_spans

        spans, chunks = self.segment_source.find_spans(recording.name), recording.read_chunks(separate_channels=False)
        segments = cut_spans(
            chunks, spans, recording.start or 0, path=recording.name, is_excerpt=recording.end is not None
        )
        yield from segments if any(span.speaker for span in spans) else self._assign_main_speakers(segments)

    def _assign_main_speakers(self, segments: Iterator[AudioSegment]) -> Iterator[AudioSegment]:
        """A transcript's sentence is never cut, so it gets the speaker who has most of it."""
        sentences, copies = tee(segments)
        pieces = self.diarizer.assign_speakers(copies)
        for sentence in sentences:
            sample_counts: Counter[str | None] = Counter()
            while sample_counts.total() < len(sentence.samples):
                piece = next(pieces)
                sample_counts[piece.speaker] += len(piece.samples)
            yield sentence._replace(speaker=sample_counts.most_common(1)[0][0])
