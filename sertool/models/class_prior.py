"""`--class-prior`: relative weights that multiply the class probabilities."""

import math
from collections.abc import Mapping, Sequence

from sertool.errors import UsageError, unknown_name
from sertool.formats.emotions import canonical_emotion


def parse_class_prior(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    if text.strip().lower() == "uniform":
        return {}
    try:
        return {name: float(weight) for name, weight in (item.split("=") for item in text.split(","))}
    except ValueError:
        raise UsageError(f"--class-prior {text}: expected uniform, or weights such as neutral=3,anger=2") from None


def validate_class_prior(prior: Mapping[str, float], classes: Sequence[str]) -> dict[str, float]:
    """Returns it with canonical class names."""
    for name, weight in prior.items():
        if canonical_emotion(name) not in classes:
            raise unknown_name("class in --class-prior", name, classes)
        if not 0 < weight < math.inf:
            raise UsageError(f"--class-prior: {name}={weight:g}; expected a positive weight")
    return {canonical_emotion(name): float(weight) for name, weight in prior.items()}
