"""Everything that a training run must keep in order to resume, as plain arrays."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

Arrays = dict[str, np.ndarray]


class Checkpoints(Protocol):
    def load(self) -> Arrays | None: ...

    def save(self, arrays: Arrays) -> None: ...


def to_arrays(tensors: dict[str, Tensor], prefix: str = "") -> Arrays:
    return {prefix + name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def to_tensors(arrays: Arrays, prefix: str = "") -> dict[str, Tensor]:
    return {name.removeprefix(prefix): torch.tensor(array) for name, array in arrays.items() if name.startswith(prefix)}


@dataclass
class State:
    trained: nn.Module  # the network and the method's own parameters
    optimizer: torch.optim.Optimizer
    kept: dict[str, Tensor] = field(default_factory=dict)  # the best weights so far, or SWA's sum
    curve: dict[str, list[float]] = field(default_factory=lambda: {"step": [], "loss": [], "validation_uar": []})

    @property
    def step(self) -> int:
        return int(self.curve["step"][-1]) if self.curve["step"] else 0

    def export(self) -> Arrays:
        arrays = to_arrays(self.trained.state_dict(), "trained.") | to_arrays(self.kept, "kept.")
        for index, moments in self.optimizer.state_dict()["state"].items():
            arrays |= to_arrays(moments, f"optimizer.{index}.")
        return arrays | {f"curve.{name}": np.array(values) for name, values in self.curve.items()}

    def restore(self, arrays: Arrays) -> None:
        self.trained.load_state_dict(to_tensors(arrays, "trained."))
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        self.kept = {name: tensor.to(weights[0].device) for name, tensor in to_tensors(arrays, "kept.").items()}
        self.curve = {name: arrays[f"curve.{name}"].tolist() for name in self.curve}
        moments = {
            # Fused optimisers walk a weight and its moments in memory order, and a file has lost the weight's.
            index: {
                name: torch.empty_like(weight).copy_(tensor) if tensor.ndim else tensor
                for name, tensor in to_tensors(arrays, f"optimizer.{index}.").items()
            }
            for index, weight in enumerate(weights)
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
