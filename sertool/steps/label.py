"""`label`: predictions or manifests to a page for labelling the most useful utterances."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched
from math import inf

from sertool.audio.decoding import get_duration
from sertool.audio.files import AudioError
from sertool.audio_clips import encode_clip
from sertool.corpora.missing_audio import get_duration_or_infinity
from sertool.errors import SertoolError, UsageError
from sertool.formats.atomic import PathLike, as_paths, write_text
from sertool.formats.emotions import USUAL_EMOTIONS
from sertool.formats.manifest import Clip
from sertool.formats.outputs import check_output
from sertool.formats.shards import digest
from sertool.labelling.page import EncodedUtterance, render_page
from sertool.labelling.selection import select_utterances
from sertool.labelling.utterances import Utterance, read_utterances
from sertool.phrases import counted, screenful, some
from sertool.progress import log

_MAX_UNSEGMENTED_SECONDS = 8  # a longer manifest row goes through VAD
_MAX_CLIP_SECONDS = 30
_MAX_MEAN_BYTES, _TRIMMED_CLIP_SECONDS = 35_000, 11  # either keeps 100 clips under 5 MB in base64
_CANDIDATE_FACTOR = 2  # spare candidates replace those that cannot be decoded


def write_labelling_page(sources: PathLike | Iterable[PathLike], output: PathLike, *, count: int = 60) -> None:
    """`sources` are files of predictions or manifests; an empty list means stdin."""
    if count < 1:
        raise UsageError(f"count must be at least 1, got {count}")
    paths = as_paths(sources)
    check_output(output, "a labelling page", paths)
    utterances = _drop_missing_files(read_utterances(paths))
    pool = [utterance for utterance in utterances if utterance.scores]
    pool += _segment_unscored([utterance for utterance in utterances if not utterance.scores], count)
    if not (candidates := select_utterances(pool, _CANDIDATE_FACTOR * count)):
        raise SertoolError(f"{some(paths) or 'stdin'}: no utterances to label; no row has speech")
    encoded = _encode_utterances(candidates, count, _MAX_CLIP_SECONDS)
    if sum(len(audio) for _, audio in encoded) > _MAX_MEAN_BYTES * count:
        log.info("clips are trimmed to their first %d s, to limit the page's size", _TRIMMED_CLIP_SECONDS)
        encoded = _encode_utterances([utterance for utterance, _ in encoded], count, _TRIMMED_CLIP_SECONDS)
    encoded.sort(key=lambda item: digest(item.utterance.clip.id))  # the selection order would reveal the predictions
    write_text([render_page(encoded, _collect_classes(utterances))], output)
    speaker_count = len({utterance.speaker for utterance, _ in encoded})
    log.info(
        "%s: holds the audio of %s by %s", output, counted(len(encoded), "utterance"), counted(speaker_count, "speaker")
    )


def _drop_missing_files(utterances: list[Utterance]) -> list[Utterance]:
    paths = {utterance.clip.path for utterance in utterances}
    if missing := {path for path in paths if not os.path.isfile(path)}:  # noqa: PTH113 - accepts any text
        message = f"{counted(len(missing), 'audio file')} not found: {some(sorted(missing), 3)}"
        if missing == paths:
            raise SertoolError(message)
        log.warning("%s (left out)", message)
    return [utterance for utterance in utterances if utterance.clip.path not in missing]


def _segment_unscored(utterances: list[Utterance], count: int) -> list[Utterance]:
    """Utterances of manifest rows. Only as many recordings are read as the page needs."""
    segmented: list[Utterance] = []
    for batch in batched(select_utterances(utterances, len(utterances)), count, strict=False):
        long_clips = []
        for utterance in batch:
            clip = utterance.clip
            # An unreadable file has an infinite duration, and is reported when it is encoded.
            if _MAX_UNSEGMENTED_SECONDS < (clip.end or get_duration_or_infinity(clip.path)) - (clip.start or 0) < inf:
                long_clips.append(clip)
            else:
                segmented.append(utterance)
        originals = {utterance.clip: utterance for utterance in batch}
        segmented += [originals.get(clip) or Utterance(clip, {}) for clip in _cut_clips(long_clips)]
        if len(segmented) >= _CANDIDATE_FACTOR * count:
            break
    return segmented


def _cut_clips(clips: list[Clip]) -> list[Clip]:
    if not clips:
        return []
    from sertool.inference.utterances import cut_into_utterances  # loads the VAD, which predictions do not need

    try:
        return cut_into_utterances(clips, skip_bad=True)
    except SertoolError as error:  # these clips are unusable, but other rows may not be
        log.warning("%s", error)
        return []


def _encode_utterances(candidates: Sequence[Utterance], count: int, max_seconds: float) -> list[EncodedUtterance]:
    """The first `count` that can be decoded. A trimmed clip gets a new `end`, so its label covers what was heard."""
    encoded, errors = list[EncodedUtterance](), list[str]()
    for utterance in candidates:
        clip = utterance.clip
        try:
            start = clip.start or 0
            if (clip.end or get_duration(clip.path)) - start > max_seconds:
                clip = replace(clip, start=start, end=round(start + max_seconds, 3))
            audio = encode_clip(clip.path, clip.start, clip.end, clip.channel)
        except AudioError as error:
            errors.append(str(error))
            continue
        encoded.append(EncodedUtterance(utterance._replace(clip=clip), audio))
        if len(encoded) == count:
            break
    messages = screenful(list(dict.fromkeys(errors)))
    if not encoded:
        raise SertoolError("\n".join(messages))
    for message in messages:
        log.warning("skipped %s", message)
    return encoded


def _collect_classes(utterances: Sequence[Utterance]) -> list[str]:
    """The model's classes or the usual ones, and any that the rows are labelled with. Neutral is first."""
    classes = {name for utterance in utterances for name in utterance.scores} or set(USUAL_EMOTIONS)
    classes |= {emotion for utterance in utterances if (emotion := utterance.clip.emotion)}
    return sorted(classes | {"neutral"}, key=lambda name: (name != "neutral", name))
