"""Nearly equal regions that different raters drew, merged into one span."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from sertool.corpora.own.columns import Entry
from sertool.corpora.own.raters import get_speaker_key, rater_of

_MIN_OVERLAP = 0.7  # intersection over union
Region = tuple[float, float, Entry]


def align_regions(rows: Sequence[tuple[Path, Entry]]) -> list[tuple[Path, Entry]]:
    """Matching regions take their median start and end. They must share the file, channel and speaker."""
    groups: dict[object, list[Region]] = defaultdict(list)
    for path, entry in rows:
        start, end, channel = entry.part
        if end is not None and rater_of(entry):
            groups[path, channel, get_speaker_key(entry)].append((start or 0, end, entry))
    spans: dict[int, tuple[float, float, int | None]] = {}
    for cluster in (cluster for regions in groups.values() for cluster in _cluster_regions(regions)):
        starts, ends, entries = zip(*cluster, strict=True)
        if len({*zip(starts, ends, strict=True)}) > 1:
            span = round(median(starts), 6), round(median(ends), 6)
            spans |= {id(entry): (*span, entry.part[2]) for entry in entries}
    return [(path, entry._replace(part=spans.get(id(entry), entry.part))) for path, entry in rows]


def _cluster_regions(regions: list[Region]) -> list[list[Region]]:
    clusters: list[list[Region]] = []
    active: list[list[Region]] = []
    for region in sorted(regions, key=lambda region: region[:2]):
        active = [cluster for cluster in active if cluster[0][1] > region[0]]
        best = max(active, key=lambda cluster: _compute_match(cluster, region), default=None)
        if best and _compute_match(best, region) >= _MIN_OVERLAP:
            best.append(region)
        else:
            active.append([region])
            clusters.append(active[-1])
    return clusters


def _compute_match(cluster: list[Region], region: Region) -> float:
    """The best intersection over union with a member, or 0 if the rater drew another region of the cluster."""
    start, end, entry = region
    if any(rater_of(other[2]) == rater_of(entry) and other[:2] != (start, end) for other in cluster):
        return 0
    return max(
        (min(end, other_end) - max(start, other_start)) / (max(end, other_end) - min(start, other_start))
        for other_start, other_end, _ in cluster
    )
