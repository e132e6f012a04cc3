from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import polar as scipy_polar
from scipy.linalg import subspace_angles
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sertool.methods.subspace_settings import PcaSettings, UtclSettings
from sertool.subspace import adaptive_graph, graphs
from sertool.subspace.adaptive_graph import AdaptiveGraph, onto_simplex
from sertool.subspace.problem import Problem
from sertool.subspace.spectral import polar
from sertool.subspace.utcl import UtclSolver, learn_utcl
from tests.subspace.support import assert_same_geometry, embed_both, fit_one_source, shifted_corpora, standardised

weights = st.sampled_from([1, 0, 1e-3, 0.1, 10, 1e3])
any_settings = st.builds(
    UtclSettings,
    dimensions=st.integers(1, 12),
    source_weight=st.sampled_from([1, 0, 3]),
    target_weight=st.sampled_from([1, 0, 3]),
    alpha=weights,
    beta=weights,
    gamma=weights,
    neighbours=st.integers(1, 8),
    links=st.sampled_from(["cross", "all"]),
)


@st.composite
def problems(draw):
    counts = draw(st.integers(3, 45)), draw(st.integers(5, 45))
    source, labels, target, _ = shifted_corpora(*counts, draw(st.sampled_from([20, 2, 70])), seed=draw(st.integers(0)))
    if draw(st.booleans()):
        target[1:] = target[-1]  # duplicate clips
    clips = np.concatenate([source, target])
    return Problem((clips - clips.mean(axis=0)) / np.sqrt(clips.shape[1]), labels)


def slides_objective(solver):
    """Term by term, with clips as columns and nothing simplified."""
    options, p, qs, qt = solver.settings, solver.projection, solver.source_reconstruction, solver.target_reconstruction
    xs, xt, links = solver.problem.source.T, solver.problem.target.T, solver.links.toarray()
    points = solver.problem.clips @ p
    return (
        options.source_weight * np.sum((xs - qs @ p.T @ xs) ** 2)
        + options.target_weight * np.sum((xt - qt @ p.T @ xt) ** 2)
        + options.alpha * np.sum((qs - qt) ** 2)
        + options.beta * np.linalg.norm(p, axis=1).sum()
        + options.gamma * np.sum(links * cdist(points, points, "sqeuclidean")) / 2
        + (options.gamma * solver.graph.evenness * np.sum(links**2) if solver.graph else 0)
    )


def assert_constraints(solver):
    for matrix in solver.projection, solver.source_reconstruction, solver.target_reconstruction:
        np.testing.assert_allclose(matrix.T @ matrix, np.eye(matrix.shape[1]), atol=1e-8)
    links, split = solver.links.toarray(), solver.problem.source_count
    np.testing.assert_allclose(links.sum(axis=1), 1 if solver.settings.gamma else 0, atol=1e-9)
    assert links.min() >= 0 and not links.diagonal().any()
    if solver.settings.links == "cross":
        assert not links[:split, :split].any() and not links[split:, split:].any()


@settings(max_examples=80)
@given(problems(), any_settings)
def test_no_block_raises_the_objective_or_breaks_a_constraint(problem, options):
    solver = UtclSolver(problem, options)
    before = slides_objective(solver)
    slack = 1e-9 * (1 + before)
    blocks = [
        solver.update_source_reconstruction,
        solver.update_target_reconstruction,
        solver.update_projection,
        solver.update_links,
    ]
    for update in 3 * blocks:
        update()
        after = slides_objective(solver)
        assert after <= before + slack, update.__name__
        assert solver.objective() == pytest.approx(after, abs=slack)
        assert_constraints(solver)
        before = after


def test_the_curve_falls_and_stops_when_flat():
    source, labels, target, _ = shifted_corpora()
    _, curve = fit_one_source("utcl", UtclSettings(dimensions=3, beta=0.01, rounds=500), source, labels, target)
    assert np.all(np.diff(curve) <= 1e-9) and curve[-1] < 0.99 * curve[0]
    assert len(curve) < 500 and curve[-4] - curve[-1] < 1e-5 * curve[-1]


def test_identical_corpora_without_penalties_stay_at_pca():
    source, labels, _, _ = shifted_corpora()
    ours = embed_both("utcl", UtclSettings(dimensions=5, beta=0, gamma=0), source, labels, source)
    assert_same_geometry(ours, embed_both("pca", PcaSettings(dimensions=5), source, labels, source))


def test_one_reconstruction_term_alone_finds_that_corpus_s_components():
    source, labels, target, _ = shifted_corpora()
    problem = Problem(standardised(source, target), labels)
    options = UtclSettings(dimensions=2, source_weight=0, alpha=0, beta=0, gamma=0, rounds=100)
    axes = np.linalg.svd(problem.target)[2][:2].T
    assert_same_geometry(learn_utcl(problem, options).projection, axes, tolerance=1e-2)


def test_the_penalty_empties_rows_and_the_graph_draws_the_corpora_together():
    source, labels, target, _ = shifted_corpora()
    clips = np.concatenate([source, target]) / np.sqrt(30)
    problem = Problem(clips - clips.mean(axis=0), labels)
    plain = UtclSettings(dimensions=3, beta=0, gamma=0, rounds=50)

    def features_used(options):
        return learn_utcl(problem, options).projection.any(axis=1).sum()

    def gap(options):
        offset = problem.source.mean(axis=0) - problem.target.mean(axis=0)
        return np.linalg.norm(offset @ learn_utcl(problem, options).projection)

    assert features_used(replace(plain, beta=600)) < 10 < features_used(plain)
    assert gap(replace(plain, gamma=10)) < 0.2 * gap(plain)


def test_the_defaults_drop_features_of_noise_and_the_graph_moves_the_projection():
    random = np.random.default_rng(0)
    spoken = random.normal(size=(600, 60)) @ random.normal(size=(60, 1200)) + 4 * random.normal(size=(600, 1200))
    source, target = np.split(np.hstack([spoken, random.normal(size=(600, 300))]), 2)
    full, no_graph = (
        fit_one_source("utcl", options, source, np.arange(300) % 2, target)[0]["projection"]
        for options in (UtclSettings(), UtclSettings(gamma=0))
    )
    kept = full.any(axis=1)
    assert kept[:1200].mean() > 0.5 and kept[1200:].mean() < 0.1
    assert np.degrees(subspace_angles(full, no_graph)).mean() > 10


def test_the_projection_ends_where_the_slides_objective_is_stationary():
    source, labels, target, _ = shifted_corpora()
    solver = UtclSolver(Problem(standardised(source, target), labels), UtclSettings(dimensions=3, beta=8))
    for _ in range(60):
        solver.update_projection()
    best, value = solver.projection, slides_objective(solver)
    assert 3 < best.any(axis=1).sum() < 30
    for row, column, step in product(range(30), range(3), (-1e-4, 1e-4)):
        nudged = best.copy()
        nudged[row, column] += step
        solver.projection = scipy_polar(nudged)[0]
        assert slides_objective(solver) > value


def test_the_weights_mean_the_same_for_twice_the_clips():
    source, labels, target, _ = shifted_corpora()
    options = UtclSettings(dimensions=3, alpha=50, beta=20, gamma=0)
    _, once = fit_one_source("utcl", options, source, labels, target)
    _, twice = fit_one_source("utcl", options, *(np.concatenate([part, part]) for part in (source, labels, target)))
    np.testing.assert_allclose(twice, 2 * np.array(once), rtol=1e-6)


def test_rows_keep_about_the_neighbours_asked_for():
    points = np.random.default_rng(0).normal(size=(300, 10))
    assert 4 < AdaptiveGraph(points, 150, 5, cross_only=True).best_links(points).nnz / 300 < 7


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=8))
def test_simplex_projection_matches_a_general_solver(values):
    row = np.sort(values)[::-1]
    expected = minimize(
        lambda x: np.sum((x - row) ** 2),
        np.full(len(row), 1 / len(row)),
        bounds=[(0, 1)] * len(row),
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(onto_simplex(row[None])[0], expected.x, atol=1e-4)


@pytest.mark.parametrize("smallest", [1, 1e-2, 1e-7])
def test_polar_factor_is_scipys_however_ill_conditioned(smallest):
    matrix = np.random.default_rng(0).normal(size=(20, 4)) * [1, 1, 1, smallest]
    np.testing.assert_allclose(polar(matrix), scipy_polar(matrix)[0], atol=1e-7)


def test_neighbours_found_in_blocks_are_the_true_ones(monkeypatch):
    monkeypatch.setattr(graphs, "_BLOCK_ENTRIES", 350)
    monkeypatch.setattr(graphs, "_FEWEST_ROWS", 1)
    points = np.random.default_rng(0).normal(size=(50, 4))
    np.testing.assert_array_equal(graphs.nearest(points, None, 3)[0], cdist(points, points).argsort(axis=1)[:, 1:4])


@pytest.mark.parametrize("cross_only", [True, False])
def test_links_equal_those_from_every_distance(cross_only):
    points, in_source = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) < 130
    barred = in_source[:, None] == in_source if cross_only else np.eye(300, dtype=bool)
    graph = AdaptiveGraph(points, 130, 5, cross_only)
    points = points * [1, 2, 0.5]
    distances = np.where(barred, np.inf, cdist(points, points, "sqeuclidean"))
    closest, expected = distances.argsort(axis=1)[:, :30], np.zeros((300, 300))
    weights = onto_simplex(-np.take_along_axis(distances, closest, 1) / (4 * graph.evenness))
    np.put_along_axis(expected, closest, weights, 1)
    np.testing.assert_allclose(graph.best_links(points).toarray(), expected, atol=1e-8)


@pytest.mark.parametrize("cross_only", [True, False])
def test_large_corpora_get_near_links_from_a_search_that_grows_linearly(monkeypatch, cross_only):
    monkeypatch.setattr(adaptive_graph, "_LARGEST_GROUP", 100)
    points, in_source = np.random.default_rng(0).uniform(size=(2000, 1)), np.arange(2000) < 1000
    graph, compared, scan = AdaptiveGraph(points, 1000, 5, cross_only), [], graphs.scan_distances
    monkeypatch.setattr(graphs, "scan_distances", lambda a, b, c: compared.append(len(a) * len(b)) or scan(a, b, c))
    links = graph.best_links(points)
    rows, columns = links.nonzero()
    assert sum(compared) == 2000 * 100
    np.testing.assert_allclose(links.sum(axis=1), 1)
    assert np.abs(points[rows] - points[columns]).max() < 0.15
    assert (in_source[rows] != in_source[columns]).all() if cross_only else (rows != columns).all()
