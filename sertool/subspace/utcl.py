"""Unsupervised transfer components learning (Jiang, Song, Li, Zhao and Zheng, 2023).

With clips as columns, and P, Qs and Qt each of orthonormal columns, it minimises

    ‖Xs - Qs PᵀXs‖² + ‖Xt - Qt PᵀXt‖² + α ‖Qs - Qt‖² + β ‖P‖₂,₁ + γ tr(PᵀX L XᵀP) + λ ‖S‖²

one block at a time. The Q and S steps are exact, and a step of P is taken only if it does not raise the objective.
The penalty sets whole rows of P to zero, which drops those features. A step costs two products of the clips with k
columns.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sertool.methods.subspace_settings import UtclSettings
from sertool.subspace.adaptive_graph import AdaptiveGraph
from sertool.subspace.apply import squared_lengths, unit_rows
from sertool.subspace.graphs import laplacian
from sertool.subspace.problem import Problem, Subspace
from sertool.subspace.spectral import leading_eigenpairs, polar, principal_axes

_DESCENT_STEPS = 10
# With a large β the objective can sit nearly flat for some rounds and then fall by a third.
_FLAT, _FLAT_ROUNDS = 1e-6, 3


def learn_utcl(problem: Problem, settings: UtclSettings) -> Subspace:
    # The other terms are sums over clips. These two must grow with them, or a setting suits only one size of corpus.
    thousands = len(problem.clips) / 1000
    solver = UtclSolver(problem, replace(settings, alpha=settings.alpha * thousands, beta=settings.beta * thousands))
    curve = [solver.objective()]
    for _ in range(settings.rounds):
        solver.update_source_reconstruction()
        solver.update_target_reconstruction()
        solver.update_projection()
        solver.update_links()
        curve.append(solver.objective())
        if len(curve) > _FLAT_ROUNDS and np.all(-np.diff(curve[-_FLAT_ROUNDS - 1 :]) <= _FLAT * abs(curve[-1])):
            break
    return Subspace(solver.projection, curve=curve)


class UtclSolver:
    def __init__(self, problem: Problem, settings: UtclSettings) -> None:
        self.problem, self.settings = problem, settings
        self._clip_weights = np.repeat(
            [float(settings.source_weight), settings.target_weight], [problem.source_count, problem.target_count]
        )
        self._energy = float(np.einsum("i,ij,ij->", self._clip_weights, problem.clips, problem.clips))
        self._move_to(principal_axes(problem.clips, count=settings.dimensions))
        self.source_reconstruction = self.target_reconstruction = self.projection
        self._earlier_projection, self._earlier_points, self._streak = self.projection, self._points, 0
        self.links = self._laplacian = sparse.csr_array((len(problem.clips), len(problem.clips)))
        self.graph: AdaptiveGraph | None = None
        if settings.gamma:
            self.graph = AdaptiveGraph(
                self._points, problem.source_count, settings.neighbours, cross_only=settings.links == "cross"
            )
        self.update_links()

    def objective(self) -> float:
        settings, points = self.settings, self._points
        # As QᵀQ = I, a reconstruction error is ‖X‖² - 2 tr(Qᵀ X XᵀP) + ‖PᵀX‖².
        total = self._energy + np.vdot(points, self._clip_weights[:, None] * points)
        total -= 2 * np.vdot(self.source_reconstruction, self._source_pull)
        total -= 2 * np.vdot(self.target_reconstruction, self._target_pull)
        total += settings.alpha * np.sum((self.source_reconstruction - self.target_reconstruction) ** 2)
        total += settings.beta * _row_lengths(self.projection).sum()
        if self.graph:
            roughness = np.vdot(points, self._laplacian @ points)
            total += settings.gamma * (roughness + self.graph.evenness * np.sum(self.links.data**2))
        return float(total)

    def update_source_reconstruction(self) -> None:
        self.source_reconstruction = polar(self._source_pull + self.settings.alpha * self.target_reconstruction)

    def update_target_reconstruction(self) -> None:
        self.target_reconstruction = polar(self._target_pull + self.settings.alpha * self.source_reconstruction)

    def update_projection(self) -> None:
        """Lower tr(PᵀA P) - 2 tr(PᵀB) + β ‖P‖₂,₁, where A = X coupling Xᵀ and B = X wanted."""
        problem, clips, beta = self.problem, self.problem.clips, self.settings.beta
        if not (self._energy or beta or self.settings.gamma):
            return
        coupling = sparse.csr_array(sparse.diags_array(self._clip_weights) + self.settings.gamma * self._laplacian)
        rebuilt = [problem.source @ self.source_reconstruction, problem.target @ self.target_reconstruction]
        wanted = self._clip_weights[:, None] * np.concatenate(rebuilt)

        def value_at(projection: np.ndarray, points: np.ndarray) -> float:
            return float(np.vdot(points, coupling @ points - 2 * wanted)) + beta * _row_lengths(projection).sum()

        projection, points = self.projection, self._points
        width, count = projection.shape
        # A's largest eigenvalue, plus the penalty's curvature at a row of average length.
        curvature = leading_eigenpairs(lambda v: clips.T @ (coupling @ (clips @ v)), width, 1, tolerance=1e-2)[0][0]
        curvature += beta / 2 * np.sqrt(width / count)
        value = value_at(projection, points)
        for _ in range(_DESCENT_STEPS):
            # The momentum lasts from round to round: rows empty several times sooner than if each began at rest.
            share = self._streak / (self._streak + 3)
            slope = clips.T @ (coupling @ (points + share * (points - self._earlier_points)) - wanted)
            ahead = projection + share * (projection - self._earlier_projection)
            trial = _shrinking_step(ahead, slope / curvature, beta / 2 / curvature)
            trial_points = clips @ trial
            if (trial_value := value_at(trial, trial_points)) <= value:
                self._earlier_projection, self._earlier_points, self._streak = projection, points, self._streak + 1
                projection, points, value = trial, trial_points, trial_value
            elif self._streak:
                self._streak = 0
            else:
                curvature *= 2
        self._move_to(projection)

    def update_links(self) -> None:
        if self.graph:
            self.links = self.graph.best_links(self._points)
            self._laplacian = laplacian(self.links)

    def _move_to(self, projection: np.ndarray) -> None:
        problem = self.problem
        self.projection, self._points = projection, problem.clips @ projection
        source_points, target_points = np.split(self._clip_weights[:, None] * self._points, [problem.source_count])
        self._source_pull, self._target_pull = problem.source.T @ source_points, problem.target.T @ target_points


def _shrinking_step(projection: np.ndarray, slope: np.ndarray, shrinkage: float) -> np.ndarray:
    """A proximal gradient step that keeps the columns orthonormal. Rows shorter than `shrinkage` become zero."""
    # The constraint's multipliers. With them the step stays along the constraint, and a stationary point stays put.
    multipliers = projection.T @ (slope + shrinkage * unit_rows(projection))
    moved = projection - slope + projection @ ((multipliers + multipliers.T) / 2)
    return polar(unit_rows(moved) * np.maximum(_row_lengths(moved) - shrinkage, 0)[:, None])


def _row_lengths(matrix: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_lengths(matrix))
