"""`augment`: clips to altered copies on disk."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import NamedTuple

import soundfile

from sertool.audio.augment import Augmenter
from sertool.audio.files import AudioError, raise_or_skip_errors
from sertool.audio.recording import load_audio
from sertool.audio.stream import SAMPLE_RATE
from sertool.cores import core_count
from sertool.corpora.own.augmented_copies import copy_stem
from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike, atomic_path
from sertool.formats.manifest import Clip
from sertool.formats.shards import digest
from sertool.inference.inputs import ClipsLike, gather_clips
from sertool.inference.whole_clips import LONG_SECONDS, warn_of_long_clips
from sertool.process_pool import create_process_pool
from sertool.progress import bar, log

_CLIPS_A_TASK = 8


class _CopyResult(NamedTuple):
    copies: list[Clip]
    is_long: bool  # the parent process warns of it, since a worker has no log handler


def augment(
    clips: ClipsLike,
    folder: PathLike,
    *,
    transforms: Sequence[str] = (),
    copies: int = 1,
    only: bool = False,
    noise_folder: PathLike | None = None,
    room_folder: PathLike | None = None,
    seed: int = 0,
    skip_bad: bool = False,
) -> list[Clip]:
    """Write copies of the original clips into `folder`. Returns the clips and their copies, or `only` the copies."""
    clips, folder = gather_clips(clips), Path(folder)
    augmenter = Augmenter.of(transforms, *(Path(name) if name else None for name in (noise_folder, room_folder)))
    originals = [clip for clip in clips if not clip.parent]
    if not originals:
        raise SertoolError("every clip is an augmented copy already; give the manifest of the originals")
    folder.mkdir(parents=True, exist_ok=True)
    # Names each set of choices, so that runs with others can share the folder and their manifests can be joined.
    sounds = [[Path(path).name for path in paths] for paths in (augmenter.noises, augmenter.rooms)]
    tag = digest([augmenter.transforms, sounds, seed])[:6]
    work = partial(_copy_clips, augmenter, folder.absolute(), tag, copies)
    tasks = batched(originals, _CLIPS_A_TASK, strict=False)
    made: list[Clip] = []
    problems: dict[str, AudioError] = {}
    long_paths: list[str] = []
    with create_process_pool(__name__) as pool:
        results = chain.from_iterable(pool.map(work, tasks, buffersize=4 * core_count()))
        for clip, result in zip(originals, bar(results, "augment", total=len(originals), unit="clip"), strict=True):
            if isinstance(result, AudioError):
                problems[clip.id] = result
            else:
                made += result.copies
                long_paths += [clip.path] * result.is_long
    warn_of_long_clips(long_paths)
    raise_or_skip_errors(list(problems.values()), len(originals), skip_bad)
    log.info("%s: %d copies of %d clips", folder, len(made), len(originals) - len(problems))
    kept = [] if only else [clip for clip in clips if clip.id not in problems]
    return list({clip.id: clip for clip in kept + made}.values())


def _copy_clips(
    augmenter: Augmenter, folder: Path, tag: str, copies: int, clips: Sequence[Clip]
) -> list[_CopyResult | AudioError]:
    results: list[_CopyResult | AudioError] = []
    for clip in clips:
        try:
            results.append(_copy_clip(augmenter, folder, tag, copies, clip))
        except AudioError as problem:
            results.append(problem)
    return results


def _copy_clip(augmenter: Augmenter, folder: Path, tag: str, copies: int, clip: Clip) -> _CopyResult:
    audio, made = load_audio(clip.path, clip.start, clip.end, clip.channel), []
    stem = copy_stem(Path(clip.path))
    for number in range(1, copies + 1):
        # Seeded by the audio, so neither the order of the rows nor the number of workers matters.
        key = digest([audio.audio_hash, tag, number])
        if (result := augmenter(audio.samples, int(key, 16))) is None:
            raise AudioError(clip.path, f"unchanged by {', '.join(augmenter.transforms)}")
        samples, applied = result
        path, encoded = folder / f"{stem}-{key}.wav", io.BytesIO()
        soundfile.write(encoded, samples, SAMPLE_RATE, "PCM_24", format="WAV")
        with atomic_path(path, durable=False) as draft:
            draft.write_bytes(encoded.getbuffer())
        copy = replace(
            clip, id=f"{clip.id}~{tag}-{number}", path=str(path), parent=clip.id, start=None, end=None, channel=None
        )
        made.append(replace(copy, extra=clip.extra | {"transforms": applied}))
    return _CopyResult(made, len(audio.samples) > LONG_SECONDS * SAMPLE_RATE)
