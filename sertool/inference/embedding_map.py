"""The sample of clips, before and after a method, from which a report draws its t-SNE figures."""

import numpy as np

from sertool.adaptation.normalizer import as_vectors
from sertool.formats.jsonlines import Row
from sertool.formats.store import Store
from sertool.inference.evaluation import match_features
from sertool.inference.recogniser import Recogniser

_CLIPS, _DIMENSIONS = 500, 16


def build_embedding_map(recogniser: Recogniser, store: Store) -> Row:
    """An equal number of clips from each corpus, of the classes that the model knows."""
    emotions = (*recogniser.classes, None)
    store = store.where(lambda clip: clip.emotion in emotions and not clip.parent)
    if len(store.clips) < 2 or not recogniser.classes:
        return {}
    random, corpora = np.random.default_rng(0), np.array([clip.corpus for clip in store.clips])
    clip_count = max(_CLIPS // len(store.corpora), 1)
    rows = [random.permutation(np.flatnonzero(corpora == name))[:clip_count] for name in store.corpora]
    sample = store.take(np.concatenate(rows))
    inputs = as_vectors(sample.features)
    output = recogniser.scorer.classifier.classify_embeddings(sample.clips, match_features(recogniser, sample).features)
    points = {
        "corpus": [clip.corpus for clip in sample.clips],
        "emotion": [clip.emotion for clip in sample.clips],
        "before": _compute_principal_components(inputs / np.maximum(inputs.std(0), 1e-6)),
        "after": _compute_principal_components(output.embeddings),
    }
    return {"map": points}


def _compute_principal_components(points: np.ndarray) -> list[list[float]]:
    centred = (points - points.mean(0)).astype(np.float64)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    components = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, : min(_DIMENSIONS, points.shape[1])]
    return (components / (components.std() or 1)).round(3).tolist()
