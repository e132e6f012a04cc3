"""`fetch --utterances`: long recordings cut into the segments that `predict` scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sertool.audio.files import raise_or_skip_errors
from sertool.errors import SertoolError
from sertool.features.encoder import FunctionEncoder
from sertool.formats.manifest import Clip
from sertool.inference.inputs import convert_to_input
from sertool.inference.pipeline import EmbeddedSegment, EmbeddingPipeline
from sertool.inference.results import build_segment_clip
from sertool.inference.segmenter import RecordingSegmenter
from sertool.phrases import counted, some
from sertool.progress import bar, log


def cut_into_utterances(clips: Sequence[Clip], skip_bad: bool) -> list[Clip]:
    """Each inherits its recording's label and any named speaker. A clip that is one utterance is unchanged."""
    pipeline = EmbeddingPipeline(FunctionEncoder({}, lambda _: np.empty(0)))  # only the times are needed
    inputs = (convert_to_input(clip, None, RecordingSegmenter()) for clip in clips)
    results = list(bar(pipeline.embed_all(inputs), "cutting", total=len(clips), unit="file"))
    raise_or_skip_errors([result.error for result in results if result.error], len(clips), skip_bad)
    if paths := [result.clip.path for result in results if not (result.error or result.segments)]:
        log.warning("no speech in %s: %s", counted(len(paths), "recording"), some(paths, 3))
    if not any(result.segments for result in results):
        raise SertoolError(f"{clips[0].corpus}: no speech in any recording")
    return [_build_utterance(result.clip, segment) for result in results for segment in result.segments]


def _build_utterance(clip: Clip, segment: EmbeddedSegment) -> Clip:
    if segment.is_whole_clip:
        return clip
    # A diarized speaker is unique only within its recording.
    speaker = clip.speaker or f"{clip.id.removeprefix(f'{clip.corpus}/')}/{segment.speaker}"
    return replace(build_segment_clip(clip, segment), speaker=speaker)
