"""The state of an unfinished training run, kept beside its output until the run ends."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sertool.formats.atomic import atomic_path


@dataclass(frozen=True)
class CheckpointFile:
    path: Path
    key: str  # names the data and settings, so that another run's state is never resumed

    def load(self) -> dict[str, np.ndarray] | None:
        try:
            with safe_open(self.path, "numpy") as file:
                if (file.metadata() or {}).get("run") == self.key:
                    return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except FileNotFoundError, SafetensorError:
            pass
        return None

    def save(self, arrays: dict[str, np.ndarray]) -> None:
        write_tensors(arrays, {"run": self.key}, self.path)


def write_tensors(tensors: dict[str, np.ndarray], metadata: dict[str, str], output: Path) -> None:
    with atomic_path(output) as draft:
        draft.write_bytes(save({name: np.asarray(value, order="C") for name, value in tensors.items()}, metadata))


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f".{output.name}.checkpoint")
