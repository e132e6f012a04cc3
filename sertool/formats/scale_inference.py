"""The scale of a corpus's ratings, stated or inferred, and conversion between scales."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.formats.rating_scales import (
    Scale,
    describe_outlier,
    describe_scale_option,
    find_common_scale,
    find_outlier,
    format_scale,
)
from sertool.progress import log

# Fractions of a scale's width that the values span.
_CONCLUSIVE_COVERAGE = 0.85
_PLAUSIBLE_COVERAGE = 0.5
_MIN_COVERAGE = 0.1
_MIN_COUNT_TO_TRIM = 20


def check_outliers(corpus: str, name: str, values: np.ndarray, stated: Scale | None) -> None:
    # Ratings are stored as float32, so a bound such as 0.1 is compared at that precision.
    bounds = stated and (float(np.float32(stated[0])), float(np.float32(stated[1])))
    if (outlier := find_outlier(values.astype(np.float32).tolist(), bounds)) is not None:
        raise SertoolError(f"{corpus}: {describe_outlier(name, outlier, stated)}")


def infer_scale(corpus: str, name: str, values: np.ndarray, model_scale: Scale | None = None) -> Scale:
    """Raises SertoolError if the values leave it ambiguous whether, or how, to convert them to `model_scale`."""
    low, high = float(values.min()), float(values.max())
    common = find_common_scale(low, high)
    summary = f"{corpus}: the scale of {name} is ambiguous: its values run from {low:g} to {high:g}"

    def compute_coverage(scale: Scale) -> float:
        return (high - low) / (scale[1] - scale[0])

    if model_scale and model_scale[0] <= low and high <= model_scale[1]:
        if (
            common
            and compute_coverage(common) > compute_coverage(model_scale)
            and (compute_coverage(common) >= _PLAUSIBLE_COVERAGE or compute_coverage(model_scale) < _MIN_COVERAGE)
        ):
            candidates = f"{format_scale(common)} and the model's {format_scale(model_scale)}"
            raise SertoolError(f"{summary}, which fits both {candidates}; {describe_scale_option(name)}")
        return model_scale
    if len(values) >= _MIN_COUNT_TO_TRIM:
        # One typo, such as 7 among ratings from 1 to 5, must not select the scale.
        ordered = np.sort(values)
        for value, others in ((high, ordered[:-1]), (low, ordered[1:])):
            scale = find_common_scale(others[0], others[-1])
            if scale and scale != common and others[-1] - others[0] >= _PLAUSIBLE_COVERAGE * (scale[1] - scale[0]):
                cause = f"but only {value:g} is outside {format_scale(scale)}"
                raise SertoolError(f"{summary}, {cause}; correct it, or {describe_scale_option(name)}")
    if model_scale and not (common and compute_coverage(common) >= _CONCLUSIVE_COVERAGE):
        raise SertoolError(f"{summary}, outside the model's {format_scale(model_scale)}; {describe_scale_option(name)}")
    scale = (float(common[0]), float(common[1])) if common else (low, max(high, low + 1))
    log.info("%s: %s has no stated scale, and is inferred to be on %s", corpus, name, format_scale(scale))
    return scale


def convert_ratings(corpus: str, name: str, values: np.ndarray, stated: Scale | None, model_scale: Scale) -> np.ndarray:
    """Map `values` linearly from the `stated` scale, or else an inferred one, to `model_scale`."""
    low, high = scale = stated or infer_scale(corpus, name, values, model_scale)
    if scale == model_scale:
        return values
    log.info("%s: %s is converted from %s to the model's %s", corpus, name, *map(format_scale, (scale, model_scale)))
    return model_scale[0] + (values - low) * ((model_scale[1] - model_scale[0]) / (high - low))


def unify_scales(name: str, clips: Sequence[Clip]) -> tuple[np.ndarray, Scale]:
    """Each clip's rating on the scale of the corpus with the most clips, and that scale."""
    values = np.array([(clip.ratings or {})[name] for clip in clips], np.float32)
    groups: dict[tuple[str, Scale | None], list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        groups[clip.corpus, (clip.rating_scales or {}).get(name)].append(index)
    for (corpus, stated), indices in groups.items():
        check_outliers(corpus, name, values[indices], stated)
    corpus, stated = min(groups, key=lambda key: (-len(groups[key]), key[0]))
    model_scale = stated or infer_scale(corpus, name, values[groups[corpus, stated]])
    del groups[corpus, stated]
    for (corpus, stated), indices in groups.items():
        values[indices] = convert_ratings(corpus, name, values[indices], stated, model_scale)
    return values, model_scale
