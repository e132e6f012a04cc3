"""PCA and the mean-matching family against their dense textbook forms."""

import numpy as np
import pytest
from scipy.sparse.linalg import ArpackNoConvergence
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from sertool.subspace import spectral
from tests.subspace.support import assert_same_geometry, embed_both, settings_of, shifted_corpora, standardised
from tests.subspace.textbook import dense_matching

# The dense solver on the shrunk kernel; Lanczos on the shrunk kernel; Lanczos on the kernel itself, tall and wide.
WIDTHS = [20, 100, 140, 300]


@pytest.mark.parametrize("width", WIDTHS)
def test_pca_is_scikit_learns(width):
    source, labels, target, _ = shifted_corpora(width=width)
    ours = embed_both("pca", settings_of("pca", dimensions=6, unit_length=False), source, labels, target)
    assert_same_geometry(ours, PCA(6, svd_solver="full").fit_transform(standardised(source, target)))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(
    ("method", "changes", "textbook"),
    [
        ("tca", {}, {"rounds": 1}),
        ("jda", {"rounds": 4}, {"rounds": 4}),
        ("tjm", {"rounds": 4}, {"rounds": 4, "balance": 0, "reweight": True}),
        ("bda", {"rounds": 4, "balance": 0}, {"rounds": 1}),
        ("bda", {"rounds": 4, "balance": 0.5}, {"rounds": 4}),
        ("bda", {"rounds": 4, "balance": 1}, {"rounds": 4, "balance": 1}),
    ],
)
def test_equals_the_dense_form(method, changes, textbook, width):
    source, labels, target, _ = shifted_corpora(width=width, noise=4)
    # The source's statistics leave a real gap between the means.
    clips = (np.concatenate([source, target]) - source.mean(axis=0)) / source.std(axis=0)
    expected = dense_matching(normalize(clips - clips.mean(axis=0)), labels, 6, 0.3, **textbook)
    settings = settings_of(method, scaling="source", dimensions=6, regularization=0.3, **changes)
    assert_same_geometry(embed_both(method, settings, source, labels, target), expected)


def test_the_dense_solver_takes_over_when_lanczos_fails(monkeypatch):
    def fail(*_, **__):
        raise ArpackNoConvergence("no convergence", [], [])

    monkeypatch.setattr(spectral, "eigsh", fail)
    diagonal = np.arange(100.0) - 49.75
    values, vectors = spectral.leading_eigenpairs(lambda columns: diagonal[:, None] * columns, 100, 2)
    np.testing.assert_allclose(values, [-49.75, 49.25])
    assert np.abs(vectors).argmax(axis=0).tolist() == [0, 99]
