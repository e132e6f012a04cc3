"""A figure with its spread over seeds and its bootstrap distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sertool.scoring.intervals import interval


@dataclass
class Estimate:
    value: float
    by_seed: dict[int, float] = field(default_factory=dict)
    draws: np.ndarray | None = None  # the bootstrap distribution of `value`

    @property
    def deviation(self) -> float | None:
        return float(np.std([*self.by_seed.values()], ddof=1)) if len(self.by_seed) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.draws is None else interval(self.draws)


def mean_over_targets(estimates: Sequence[Estimate], independent: bool) -> Estimate:
    """Scenarios that share a target share its speakers, so their draws cannot be averaged into an interval."""
    seeds = estimates[0].by_seed if len({tuple(one.by_seed) for one in estimates}) == 1 else {}
    return Estimate(
        float(np.mean([one.value for one in estimates])),
        {seed: float(np.mean([one.by_seed[seed] for one in estimates])) for seed in seeds},
        np.mean([one.draws for one in estimates if one.draws is not None], axis=0) if independent else None,
    )
