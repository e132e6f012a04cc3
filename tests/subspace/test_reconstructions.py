"""TLDA, DTLC, JDSC and GSDA have no published digits here, so each is pinned by a limit and by a planted shift."""

import numpy as np
import pytest
from scipy.linalg import block_diag, eigh
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from sertool.subspace import dtlc
from sertool.subspace.apply import class_scores
from sertool.subspace.gsda import between_class_form
from sertool.subspace.jdsc import smooth_classifier
from sertool.subspace.problem import Problem
from tests.subspace.support import (
    assert_same_geometry,
    embed_both,
    fit_one_source,
    probabilities,
    settings_of,
    shifted_corpora,
    standardised,
)
from tests.subspace.textbook import dense_matching, discrepancy_matrix, nearest_guesses

SOURCE, LABELS, TARGET, _ = shifted_corpora(noise=2)
CLIPS = standardised(SOURCE, TARGET)
SPLIT, WIDTH = SOURCE.shape


def embedded(method, target=TARGET, **changes):
    return embed_both(method, settings_of(method, scaling="zscore", **changes), SOURCE, LABELS, target)


def test_tlda_without_the_gap_is_lda():
    ours = embedded("tlda", gap_weight=0, regularization=1e-10, variance=1)
    lda = LinearDiscriminantAnalysis(solver="eigen").fit(CLIPS[:SPLIT], LABELS)
    assert_same_geometry(ours, normalize(lda.transform(CLIPS)))


def test_dtlc_without_its_two_additions_is_jda():
    ours = embedded("dtlc", dimensions=6, alpha=0, refine=False, variance=1)
    assert_same_geometry(ours, embedded("jda", dimensions=6))


def test_dtlc_s_hardest_pairs_match_the_dense_form():
    clips = normalize(CLIPS)

    def graph(points, labels):
        distances, links = cdist(points, points), np.zeros((len(points), len(points)))
        for row, label in enumerate(labels):
            same, other = np.flatnonzero(labels == label), np.flatnonzero(labels != label)
            links[row, same[distances[row, same].argmax()]] = 1
            links[row, other[distances[row, other].argmin()]] = -1
        return laplacian(links + links.T)

    def pairs(guesses):
        matrix = block_diag(graph(clips[:SPLIT], LABELS), graph(clips[SPLIT:], guesses))
        return 0.5 * matrix / np.linalg.norm(matrix)

    ours = embedded("dtlc", dimensions=6, alpha=0.5, regularization=3, refine=False, variance=1, rounds=3)
    assert_same_geometry(ours, dense_matching(clips, LABELS, 6, 3, rounds=3, extra=pairs))


def test_dtlc_s_small_system_solves_the_kernel_one(monkeypatch):
    trust = np.random.default_rng(0).uniform(0.1, 1, len(TARGET))
    monkeypatch.setattr(dtlc, "_resemblance", lambda *_: (np.ones(SPLIT), trust))
    monkeypatch.setattr(dtlc, "_SMOOTHNESS_CHOICES", [0.3])
    points = normalize(CLIPS[:, :8])
    target, guesses = points[SPLIT:], np.eye(3)[nearest_guesses(points, LABELS)]
    links, kernel = kneighbors_graph(target, 5).toarray(), target @ target.T
    coupling = np.diag(trust) + 0.3 * laplacian(np.maximum(links, links.T))
    theta = np.linalg.solve(kernel @ coupling @ kernel + 0.01 * np.eye(len(kernel)), kernel @ np.diag(trust) @ guesses)
    ours = dtlc.refined_classifier(Problem(points, LABELS), settings_of("dtlc"))
    np.testing.assert_allclose(class_scores(ours, target), kernel @ theta, atol=1e-7)


def test_jdsc_with_tied_projections_on_identical_corpora_is_pca():
    ours = embedded("jdsc", target=SOURCE, dimensions=5, alpha=1e7, beta=0, variance=1, rounds=1)
    clips = normalize(CLIPS[:SPLIT])
    expected = normalize(clips @ PCA(5).fit(clips).components_.T)
    assert_same_geometry(ours, np.concatenate([expected, expected]), tolerance=1e-4)


def test_jdsc_s_first_round_matches_the_dense_form():
    alpha, beta, mu = 1, 0.1, 0.9
    source, target = np.split(normalize(CLIPS), [SPLIT])
    lda = LinearDiscriminantAnalysis(solver="eigen").fit(source, LABELS)
    within = SPLIT * lda.covariance_
    between = SPLIT * np.cov(source.T, bias=True) - within
    matrix = discrepancy_matrix(LABELS, nearest_guesses(normalize(CLIPS), LABELS), len(target), balance=1)
    matrix /= np.linalg.norm(discrepancy_matrix(LABELS, None, len(target)))
    both, eye = block_diag(source, target), np.eye(WIDTH)
    cost = np.block([[alpha * eye + beta * within, -alpha * eye], [-alpha * eye, (alpha + mu) * eye]])
    wanted = block_diag(beta * between, mu * len(target) * np.cov(target.T, bias=True))
    vectors = normalize(eigh(wanted, both.T @ matrix @ both + cost)[1][:, -4:], axis=0)
    ours = embedded("jdsc", dimensions=4, alpha=alpha, beta=beta, mu=mu, variance=1, rounds=1)
    assert_same_geometry(ours, normalize(both @ vectors))


def test_jdsc_s_classifier_without_the_graph_is_kernel_ridge():
    points = normalize(CLIPS)
    ours = smooth_classifier(Problem(points, LABELS), settings_of("jdsc", rho=0, eta=0.2))
    ridge = KernelRidge(alpha=0.2, kernel="rbf", gamma=0.5).fit(points[:SPLIT], np.eye(3)[LABELS])
    np.testing.assert_allclose(class_scores(ours, points), ridge.predict(points), atol=1e-9)


def test_gsda_without_its_graphs_is_pca():
    ours = embedded("gsda", dimensions=6, alpha=0, beta=0, gamma=0, variance=1)
    assert_same_geometry(ours, embedded("pca", dimensions=6))


def test_gsda_s_graph_of_different_classes_matches_the_dense_form():
    labels = np.random.default_rng(0).choice([0, 1, 3], len(CLIPS), p=[0.6, 0.3, 0.1])
    dense = laplacian((labels[:, None] != labels) / len(labels))
    np.testing.assert_allclose(between_class_form(CLIPS + 1, labels), CLIPS.T @ dense @ CLIPS, atol=1e-10)


def planted_shift(seed, wobble):
    """Every feature tells the classes apart, but the target has moved far along half of them.

    `wobble` is how much the clips of either corpus vary in that direction anyway.
    """
    random = np.random.default_rng(seed)
    labels = np.arange(120) % 2
    corpora = 0.3 * random.normal(size=(2, 120, 12)) + 2 * labels[:, None]
    corpora[:, :, :6] += wobble * random.normal(size=(2, 120, 1))
    corpora[1, :, :6] += 8
    return corpora[0], labels, corpora[1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("method", "adapting", "control", "wobble"),
    [
        ("tlda", {}, {"gap_weight": 0}, 0),
        ("dtlc", {"regularization": 0.01}, {"regularization": 1e9}, 0),
        ("jdsc", {}, None, 0),  # no setting stops it adapting, so its control is PCA
        # GSDA has no term for the gap between means: it drops only directions in which a class varies.
        ("gsda", {"alpha": 100}, {"alpha": 0}, 1),
        ("utcl", {"gamma": 10, "variance": 0.98}, {"gamma": 0, "variance": 0.98}, 1),
    ],
)
def test_recovers_a_planted_shift_that_defeats_its_control(method, adapting, control, wobble, seed):
    source, labels, target = planted_shift(seed, wobble)

    def accuracy(name, changes):
        # A scaling for each corpus would undo the shift by itself.
        settings = settings_of(name, scaling="source", dimensions=1, **changes)
        tensors, _ = fit_one_source(name, settings, source, labels, target)
        return np.mean(probabilities(tensors, target).argmax(axis=1) == labels)

    assert (accuracy(method, control) if control else accuracy("pca", {})) < 0.75
    assert accuracy(method, adapting) > 0.95
