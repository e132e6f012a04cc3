"""Turns, splits and speaker metadata of the corpora that are assumed neutral."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sertool.audio.recording import MIN_CLIP_SECONDS
from sertool.corpora.missing_audio import get_duration_or_infinity
from sertool.corpora.own.kaldi import read_key_values
from sertool.errors import SertoolError
from sertool.formats.field_values import clean_gender
from sertool.formats.manifest import Clip, span_suffix
from sertool.phrases import counted, some
from sertool.progress import log

_NON_WORD_TAG = re.compile(r"\[[^\]]*\]|<[^>]*>")  # such as [noise] and <unk>
_HARPER_SPLITS = ("train", "unused", "test")  # indexed by the call's count of speaker ids divisible by 3
_LIBRISPEECH_SUBSET = re.compile(r"(train|dev|test)-(?:clean|other)")


def split_harper_turns(recordings: list[Clip], directory: Path) -> list[Clip]:
    turns: list[Clip] = []
    for recording in recordings:
        try:
            turns += _read_harper_turns(recording)
        except FileNotFoundError as error:
            raise SertoolError(f"{error.filename}: not found; harper needs data/metadata and data/transcript") from None
        except (ValueError, LookupError, TypeError) as error:
            raise SertoolError(f"{recording.path}: invalid metadata or transcript JSON ({error!r})") from None
    if not turns:
        raise SertoolError(f"{directory}: no harper turn has words")
    return turns


def _read_harper_turns(recording: Clip) -> Iterator[Clip]:
    path = Path(recording.path)
    role = path.parent.name
    metadata, transcript = (
        json.loads((path.parent.parent.parent / name / f"{path.stem}.json").read_bytes())
        for name in ("metadata", "transcript")
    )
    speaker_ids = {side: int(metadata[side]["speaker_id"]) for side in ("agent", "caller")}
    split = _HARPER_SPLITS[sum(speaker_id % 3 == 0 for speaker_id in speaker_ids.values())]
    duration = get_duration_or_infinity(recording.path)
    for turn in transcript:
        # start_ms is relative to this side's file, although the corpus's README says that of offset_ms.
        start = turn["start_ms"] / 1000
        end = round(min((turn["start_ms"] + turn["duration_ms"]) / 1000, duration), 3)
        has_words = bool(_NON_WORD_TAG.sub("", turn["human_transcript"]).strip())
        if turn["speaker_role"] == role and has_words and end - start > MIN_CLIP_SECONDS:
            yield replace(
                recording,
                id=recording.id + span_suffix(start, end),
                speaker=str(speaker_ids[role]),
                start=start,
                end=end,
                extra={"role": role, "split": split},
            )


def add_librispeech_splits(clips: list[Clip], directory: Path) -> list[Clip]:
    """The split comes from the subset's directory name, such as train-clean-100."""
    updated = []
    for clip in clips:
        subsets = _LIBRISPEECH_SUBSET.findall(clip.path)
        extra = {"split": "train" if subsets[-1] == "train" else "test"} if subsets else {}
        updated.append(replace(clip, extra=extra))
    return updated


def add_speechocean_speakers(clips: list[Clip], directory: Path) -> list[Clip]:
    genders, ages = (
        {
            speaker: value
            for path in (*directory.rglob(name), *(directory.parent / split / name for split in ("train", "test")))
            if path.is_file()
            for speaker, (_, value) in read_key_values(path).items()
        }
        for name in ("spk2gender", "spk2age")
    )
    if missing := sorted({clip.speaker or "" for clip in clips} - (genders.keys() & ages.keys())):
        log.warning("speechocean: no spk2gender or spk2age for %s: %s", counted(len(missing), "speaker"), some(missing))
    updated = []
    for clip in clips:
        age = ages.get(clip.speaker or "", "")
        extra = {"age": int(age)} if age.isdecimal() else {}
        updated.append(replace(clip, gender=clean_gender(genders.get(clip.speaker or "")), extra=extra))
    return updated
