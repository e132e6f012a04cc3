"""A model applied to the features in a store."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.jsonlines import Row
from sertool.formats.manifest import Clip
from sertool.formats.store import Store, settings_difference
from sertool.inference.recogniser import Recogniser
from sertool.inference.results import build_row
from sertool.inference.whole_clips import build_store, embed_waveforms
from sertool.models.context import MAX_EPISODE_LENGTH
from sertool.progress import log
from sertool.scoring.splits import numbered

_BATCH_SIZE = 4096


def evaluate_store(
    recogniser: Recogniser, store: Store, include_seen: bool = False, embeddings: bool = False,
    store_name: object = "the store", use_context: bool = False,
) -> list[Row]:  # fmt: skip
    """A row for each original clip whose speaker and audio the model never trained on."""
    scorer, model = recogniser.scorer, recogniser.model
    originals = [index for index, clip in enumerate(store.clips) if not clip.parent]
    unseen = [
        index
        for index in originals
        if include_seen or not scorer.is_in_training_set(store.clips[index], store.hashes[index])
    ]
    overrides = {"left_out": len(originals) - len(unseen), "include_seen": include_seen}
    overrides |= {"context": True, "used_target_audio": True} if use_context else {}
    runs, rows = {corpus: scorer.describe_run(corpus, **overrides) for corpus in store.corpora}, []
    for indices in batched(
        unseen, max(len(unseen), 1) if model.normalizer or use_context else _BATCH_SIZE, strict=False
    ):
        batch = match_features(recogniser, store.take(indices), store_name)
        logits, *outputs = scorer.classifier.classify_embeddings(batch.clips, batch.features)
        for episode in _split_into_episodes(batch.clips) if use_context else ():
            logits[episode] = scorer.classifier.apply_context(
                batch.clips[episode[0]], logits[episode], batch.features[episode]
            )
        for clip, scores, ratings, embedding in zip(batch.clips, scorer.compute_scores(logits), *outputs, strict=True):
            fields: Row = dict(scorer.build_prediction(scores, ratings))
            fields |= {"embedding": embedding.astype(float).round(5).tolist()} if embeddings else {}
            rows.append(build_row(clip, fields, runs[clip.corpus]))
    if rows and model.training_curve:
        rows[0]["curve"] = model.training_curve
    return rows


def _split_into_episodes(clips: list[Clip]) -> Iterator[np.ndarray]:
    """Each speaker's clips, in random groups that stand in for recordings. No label plays a part."""
    speakers, random = numbered([clip.speaker_id for clip in clips]), np.random.default_rng(0)
    for speaker in range(speakers.max() + 1):
        indices = random.permutation(np.flatnonzero(speakers == speaker))
        yield from np.array_split(indices, -(-len(indices) // MAX_EPISODE_LENGTH))


def match_features(recogniser: Recogniser, store: Store, store_name: object = "the store") -> Store:
    """The store in the model's own features. A fine-tuned encoder reads the store's audio, or its files."""
    if not (difference := settings_difference(recogniser.model.feature_settings, store.settings)):
        return store
    if not recogniser.model.lora_weights:
        raise SertoolError(f"the model and {store_name} were made with different feature settings: {difference}")
    if store.settings["kind"] != "audio":
        log.info("%s: the model has a fine-tuned encoder, so the clips are read again from their files", store_name)
        return build_store(store.clips, recogniser.encoder)
    features = embed_waveforms(store.features, recogniser.encoder, len(store.clips))
    return replace(store, settings=recogniser.encoder.settings, features=features)
