"""Transfer linear discriminant analysis (Song, 2019), reconstructed from a brief description: LDA with an MMD term."""

import numpy as np
from scipy.linalg import eigh

from sertool.methods.subspace_settings import TldaSettings
from sertool.subspace.discrepancy import class_scatters
from sertool.subspace.memory import require_feature_matrices
from sertool.subspace.problem import Problem, Subspace


def learn_tlda(problem: Problem, settings: TldaSettings) -> Subspace:
    width = problem.clips.shape[1]
    require_feature_matrices(width, 6)
    within, between = class_scatters(problem.source, problem.labels)
    gap = problem.source.mean(axis=0) - problem.target.mean(axis=0)
    unwanted = within / problem.source_count + settings.gap_weight * np.outer(gap, gap)
    unwanted += settings.regularization * np.eye(width)
    count = min(settings.dimensions, problem.class_count - 1, width)
    _, directions = eigh(between, unwanted, subset_by_index=(width - count, width - 1))
    return Subspace(directions[:, ::-1])
