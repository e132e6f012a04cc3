"""Muon: momentum, orthogonalized for each weight matrix. torch's own uses bfloat16, which is slow on most CPUs."""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 4
_UPDATE_RMS = 0.2  # about Adam's, so that one learning rate suits both


class Muon(torch.optim.Adam):
    """Updates `matrices` by Muon, without weight decay, and the other parameters in `groups` by Adam."""

    def __init__(self, groups: list[dict[str, Any]], learning_rate: float, matrices: list[Tensor]) -> None:
        super().__init__(groups, learning_rate, fused=True)
        self.matrices = matrices

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for matrix in self.matrices:
            gradient, matrix.grad = matrix.grad, None  # Adam skips a parameter without a gradient
            assert gradient is not None
            if not self.state[matrix]:  # Adam's `load_state_dict` requires `step`
                self.state[matrix] = {"momentum": torch.zeros_like(matrix), "step": torch.zeros(())}
            momentum = self.state[matrix]["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            step_size = self.param_groups[0]["lr"] * _UPDATE_RMS * max(matrix.shape) ** 0.5
            matrix.sub_(orthogonalize_matrix(gradient.lerp(momentum, _MOMENTUM)), alpha=step_size)
        return super().step(closure)


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """The matrix with its singular values moved towards 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
