"""`--scale NAME=MIN..MAX`: validating each rater's values, and recording the scale in the rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sertool.corpora.own.columns import Entry
from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.formats.rating_scales import Scale, describe_outlier, find_outlier


def check_ratings(entries: Iterable[tuple[Entry, Mapping[str, Scale]]]) -> None:
    """Each entry comes with its stated scales. This runs before averaging, which would hide an outlier."""
    groups: dict[tuple[str, Scale | None], list[tuple[float, str]]] = defaultdict(list)
    for entry, scales in entries:
        for name, values in entry.ratings.items():
            groups[name, scales.get(name)] += [(value, entry.where) for value in values]
    for (name, scale), ratings in groups.items():
        if (outlier := find_outlier((value for value, _ in ratings), scale)) is not None:
            location = next(location for value, location in ratings if value == outlier)
            raise SertoolError(f"{location}: {describe_outlier(name, outlier, scale)}")


def attach_scales(clip: Clip, scales: Mapping[str, Scale]) -> Clip:
    """A row carries the scales of the ratings that it has."""
    return replace(clip, rating_scales={name: scales[name] for name in clip.ratings or () if name in scales} or None)
