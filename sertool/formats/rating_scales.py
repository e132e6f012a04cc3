"""Rating scales: parsing a stated one, and detecting the values that cannot belong to one."""

import math
import re
from collections.abc import Iterable
from statistics import median_high

Scale = tuple[float, float]
# In order of preference, for values that several of them contain.
COMMON_SCALES: tuple[Scale, ...] = (
    *((0, 1), (-1, 1), (1, 5), (-2, 2), (0, 4), (0, 5), (1, 7)),
    *((-3, 3), (1, 9), (0, 10), (-5, 5), (0, 100), (-100, 100)),
)
_MISSING_VALUE_CODES = frozenset({-9999, -999, -99, -9, 99, 999, 9999})
_MIN_OUTLIER_DISTANCE = 5
_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+))\s*"


def parse_scale(name: str, value: object) -> Scale:
    """From "1..5" or [1, 5]. Raises ValueError with the cause."""
    bounds = value
    if isinstance(value, str) and (parsed := re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", value)):
        bounds = [float(bound) for bound in parsed.groups()]
    match bounds:
        case [int() | float() as low, int() | float() as high] if -math.inf < low < high < math.inf:
            return float(low), float(high)
    raise ValueError(f"the scale of {name}, {value!r}, is not MIN..MAX with MIN below MAX, such as 1..5")


def format_scale(scale: Scale) -> str:
    return f"{scale[0]:g}..{scale[1]:g}"


def find_common_scale(low: float, high: float) -> Scale | None:
    """The narrowest of COMMON_SCALES that contains both values."""
    return next((scale for scale in COMMON_SCALES if scale[0] <= low and high <= scale[1]), None)


def find_outlier(values: Iterable[float], scale: Scale | None) -> float | None:
    """A value outside `scale`. With no scale, a missing-value code or a value far from the others' scale."""
    values = list(values)
    if scale:
        return next((value for value in values if not scale[0] <= value <= scale[1]), None)
    if not (ratings := [value for value in values if value not in _MISSING_VALUE_CODES]):
        return next(iter(values), None)
    # The range grows from the median, so that several outliers cannot mask one another.
    low = high = median_high(ratings)
    remaining = set(ratings)
    while True:
        scale = find_common_scale(low, high)
        low, high = scale or (low, high)
        margin = max(high - low, _MIN_OUTLIER_DISTANCE, abs(low), abs(high))
        if not (accepted := {value for value in remaining if low - margin <= value <= high + margin}):
            break
        remaining -= accepted
        inliers = [value for value in ratings if value not in remaining]
        low, high = min(inliers), max(inliers)
    return next((value for value in values if value in remaining or not low <= value <= high), None)


def describe_outlier(name: str, value: float, scale: Scale | None) -> str:
    fix = "correct it, or leave it empty if it means a missing rating"
    if scale:
        return f"{name} {value:g} is outside its scale, {format_scale(scale)}; {fix}"
    return f"{name} {value:g} is far outside the other ratings; {fix}; if it is valid, {describe_scale_option(name)}"


def describe_scale_option(name: str) -> str:
    return f'state the scale with `fetch --scale {name}=MIN..MAX`, or as "rating_scales" in the rows'


def parse_scales(value: object) -> dict[str, Scale] | None:
    """A row's `rating_scales` field. Raises ValueError with the cause."""
    if not isinstance(value, dict | None):
        raise ValueError('"rating_scales" must hold names and bounds, such as {"arousal": [1, 5]}')
    scales = {name.strip().lower(): parse_scale(name, bounds) for name, bounds in (value or {}).items()}
    return scales or None
