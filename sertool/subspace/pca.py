"""Principal components of the pooled clips."""

from sertool.methods.subspace_settings import PcaSettings
from sertool.subspace.problem import Problem, Subspace
from sertool.subspace.spectral import principal_axes


def learn_pca(problem: Problem, settings: PcaSettings) -> Subspace:
    return Subspace(principal_axes(problem.clips, count=settings.dimensions))
