"""`featurize`: clips to a feature store."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sertool.audio.files import AudioError, raise_or_skip_errors
from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings, parse_feature_settings
from sertool.features.encoder import load_encoder
from sertool.formats.atomic import PathLike
from sertool.formats.journal import open_journal
from sertool.formats.manifest import Clip
from sertool.formats.outputs import check_output
from sertool.formats.shards import Shard, digest
from sertool.formats.store import open_store, settings_difference, write_store
from sertool.formats.vectors import read_vectors
from sertool.inference.inputs import ClipsLike, gather_clips
from sertool.inference.pipeline import EmbeddedRecording, EmbeddedSegment
from sertool.inference.whole_clips import embed_clips
from sertool.models.emotion_model import EmotionModel
from sertool.models.loading import BUILTIN_PATH, load_model, resolve_model_path
from sertool.phrases import counted
from sertool.progress import bar, log


def featurize(
    clips: ClipsLike,
    output: PathLike,
    features: str = "whisper",
    *,
    models: Sequence[str] = (),
    layers: Sequence[int] = (),
    preset: str | None = None,
    skip_bad: bool = False,
    shard: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Write the clips' features to `output`, computing only the audio that it does not hold already."""
    clips, output = gather_clips(clips), Path(output)
    tuned = _load_named_model(models) if features == "whisper" and not (layers or preset) else None
    requested, total, stamp = (
        tuned.feature_settings if tuned else parse_feature_settings(features, models, layers, preset),
        len(clips),
        None,
    )
    check_output(output, "a store", (clip.path for clip in clips))
    output.parent.mkdir(parents=True, exist_ok=True)
    if shard:
        clips, stamp = Shard.parse(shard).take(clips, [clip.id for clip in clips])
    if requested["kind"] == "import":
        vectors_file = Path(features.partition(":")[2])
        encoder, vectors = None, read_vectors(vectors_file)
        settings = requested | {"dimensions": len(next(iter(vectors.values()), ()))}
    else:
        encoder = load_encoder(requested, device, precision, tuned.lora_weights if tuned else None)
        settings = dict(encoder.settings)
        if "tuning" in settings:  # `train` takes the LoRA weights, and their training speakers, from there
            is_builtin = resolve_model_path(models[0]) == BUILTIN_PATH
            settings["tuned_in"] = "builtin" if is_builtin else os.path.abspath(models[0])  # noqa: PTH100

    precision = encoder.precision if encoder else "float32"  # "auto" differs from one machine to another
    with open_journal(output, digest([settings, precision])) as journal:
        old_ids, stored = _read_old_store(output, settings, precision)
        cached_hashes = {*stored, *journal}
        results = (
            embed_clips(clips, encoder, cached_hashes) if encoder else _look_up_vectors(clips, vectors, vectors_file)
        )
        valid_clips: list[Clip] = []
        hashes: list[str] = []
        failures: list[tuple[Clip, AudioError]] = []
        computed = 0
        for result in bar(results, "featurize", total=len(clips), unit="clip"):
            if result.error:
                failures.append((result.clip, result.error))
                continue
            if result.segments and result.audio_hash not in cached_hashes:
                journal.add(result.audio_hash, result.segments[0].embedding)
                cached_hashes.add(result.audio_hash)
                computed += 1
            valid_clips.append(result.clip)
            hashes.append(result.audio_hash)
        raise_or_skip_errors([error for _, error in failures], len(clips) if output.exists() else total, skip_bad)
        shapes = [journal.shape(audio) if audio in journal else stored[audio].shape for audio in hashes]
        arrays = (journal.read(audio) if audio in journal else stored[audio][:] for audio in hashes)
        skipped = [{"id": clip.id, "path": clip.path, "cause": error.cause} for clip, error in failures]
        write_store(output, settings, valid_clips, hashes, shapes, arrays, skipped, stamp, precision)
    if dropped := len(old_ids.difference(clip.id for clip in valid_clips)):
        log.warning("%s: no longer holds %s that it held before", output, counted(dropped, "clip"))
    log.info("%s: %d clips, %d computed", output, len(valid_clips), computed)
    return output


def _load_named_model(models: Sequence[str]) -> EmotionModel | None:
    if len(models) == 1 and resolve_model_path(models[0]).is_file():
        return load_model(models[0])
    return None


def _read_old_store(output: Path, settings: FeatureSettings, precision: str) -> tuple[set[str], dict[str, Any]]:
    """The ids that the output holds now, and by audio hash the features that can be used again."""
    try:
        old = open_store(output)
        usable = not settings_difference(old.store.settings, settings) and old.made_with.get("precision") == precision
        for features in old.store.features if usable else ():
            features[:]  # reading checks them
    except FileNotFoundError:
        return set(), {}
    except SertoolError:
        log.warning("%s: cannot be read, so every clip is computed again", output)
        return set(), {}
    stored = dict(zip(old.store.hashes, old.store.features, strict=True)) if usable else {}
    return {clip.id for clip in old.store.clips}, stored


def _look_up_vectors(
    clips: Sequence[Clip], vectors: dict[str, np.ndarray], source: Path
) -> Iterator[EmbeddedRecording]:
    """Find each clip's vector by id, path, file name or stem, where that names one clip alone."""
    keys = [(clip.id, clip.path, Path(clip.path).name, Path(clip.path).stem) for clip in clips]
    uses = Counter(key for names in keys for key in set(names))
    for clip, names in zip(clips, keys, strict=True):
        key = next((name for name in names if name in vectors), None)
        if key is None:
            yield EmbeddedRecording(clip, error=AudioError(clip.path, f"{source} has no vector for id {clip.id!r}"))
        elif key != clip.id and uses[key] > 1:
            yield EmbeddedRecording(
                clip, error=AudioError(clip.path, f"{key!r} in {source} fits several clips; key it by id")
            )
        elif not np.isfinite(vectors[key]).all():
            yield EmbeddedRecording(clip, error=AudioError(clip.path, f"not finite: its vector in {source} holds NaN"))
        else:  # the audio need not be at hand, so the vector stands in for it
            vector_hash = hashlib.sha256(vectors[key].tobytes()).hexdigest()[:32]
            yield EmbeddedRecording(clip, [EmbeddedSegment(0, 0, None, True, vectors[key])], vector_hash)
