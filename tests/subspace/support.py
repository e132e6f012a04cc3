"""Made-up corpora, and short ways to fit on them."""

import numpy as np
from sklearn.preprocessing import scale

from sertool.methods.subspace_settings import SUBSPACE_METHODS
from sertool.scoring.calibration import softmax
from sertool.subspace.apply import class_scores, embed
from sertool.subspace.fit import fit


def settings_of(method, **changes):
    return SUBSPACE_METHODS[method][1](**changes)


def shifted_corpora(source_count=90, target_count=75, width=30, classes=3, noise=1.0, seed=0):
    """Source, labels, target and the target's truth. The target has its own offset and gain on each feature."""
    random = np.random.default_rng(seed)
    means = random.normal(size=(classes, width))
    labels, truth = np.arange(source_count) % classes, np.arange(target_count) % classes
    source = means[labels] + noise * random.normal(size=(source_count, width))
    target = means[truth] + noise * random.normal(size=(target_count, width))
    return source, labels, target * random.uniform(0.7, 1.4, width) + random.normal(size=width), truth


def fit_one_source(method, settings, source, labels, target):
    return fit(method, settings, source, labels, np.zeros(len(source), int), target)[:2]


def probabilities(tensors, features):
    return softmax(class_scores(tensors, embed(tensors, features)))


def embed_both(method, settings, source, labels, target):
    tensors, _ = fit_one_source(method, settings, source, labels, target)
    return np.concatenate([embed(tensors, source, corpus=0), embed(tensors, target)])


def assert_same_geometry(points, others, tolerance=1e-6):
    """Embeddings are defined only up to rotation, so compare their inner products."""
    expected = others @ others.T
    np.testing.assert_allclose(points @ points.T, expected, atol=tolerance * np.abs(expected).max())


def standardised(source, target):
    """What scaling="zscore" gives the methods, by scikit-learn."""
    return np.concatenate([scale(source), scale(target)]) / np.sqrt(source.shape[1])
