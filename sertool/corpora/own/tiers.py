"""Praat, ELAN and Audacity files beside the audio, as one label table."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from sertool.audio.files import walk_files
from sertool.corpora.own.clips import is_auxiliary_name, mostly_emotions
from sertool.corpora.own.tier_formats import READERS, Tier, read_tier_file
from sertool.corpora.sheets import Sheet, sheet_of
from sertool.errors import UsageError
from sertool.formats.field_names import plain_name
from sertool.formats.field_values import clean_emotion
from sertool.phrases import counted, some
from sertool.progress import log


def read_tiers(corpus: str, root: Path, chosen: str | None, mapped: Collection[str]) -> list[Sheet]:
    """A row for each interval of the tiers that hold emotions. Each other tier is a column."""
    found = sorted(path for path in walk_files(root) if path.suffix.lower() in READERS and path.is_file())
    files = {path: tiers for path in found if (tiers := read_tier_file(path))}
    texts: dict[str, list[str]] = defaultdict(list)
    for tiers in files.values():
        for tier in tiers:
            texts[tier.name] += [text for _, _, text in tier.intervals]
    if chosen:
        patterns = [pattern.strip() for pattern in chosen.lower().split(",")]
        wanted = {name for name in texts if any(fnmatchcase(name.lower(), pattern) for pattern in patterns)}
        if not wanted:
            raise UsageError(f"{root}: no tier {chosen!r}; its label files have: {some(list(texts), 20) or 'none'}")
    else:
        wanted = _find_emotion_tiers(files.values(), texts, mapped)
    if not wanted:
        if files:
            amount, names = counted(len(files), "label file"), some(list(texts))
            log.warning("%s: passed over %s with no tier of emotions; --tier takes one of: %s", corpus, amount, names)
        return []
    log.info("%s: labels from %s, in the tiers: %s", corpus, counted(len(files), "file"), some(sorted(wanted)))
    rows, points = [], 0
    for path, tiers in files.items():
        beside = path.relative_to(root).with_suffix("")
        for tier in (tier for tier in tiers if tier.name in wanted):
            for start, end, text in tier.intervals:
                start, end = round(start, 6), round(end, 6)
                points += start == end
                cells = {other.name: _covering(other, start, end) for other in tiers if other.name not in wanted}
                cells |= {"path": str(beside), "start": f"{start:.6f}", "end": f"{end:.6f}", "emotion": text}
                cells |= {"tier": tier.name} | ({"participant": tier.participant} if tier.participant else {})
                rows += [(f"{path} at {start:g} s", cells)] if start != end else []
    if points:
        log.warning("%s: passed over %s with no length", corpus, counted(points, "label"))
    return [sheet_of(root, rows)]


def _covering(tier: Tier, start: float, end: float) -> str:
    """The text of the interval that covers most of a span."""
    index = bisect_right(tier.intervals, (start + end) / 2, key=lambda interval: interval[0])
    first, last, text = tier.intervals[index - 1] if index else (0, 0, "")
    return text if 2 * (min(last, end) - max(first, start)) > end - start else ""


def _find_emotion_tiers(
    files: Collection[list[Tier]], texts: dict[str, list[str]], mapped: Collection[str]
) -> set[str]:
    """Tiers that label the same interval are raters, so one that only qualifies the emotion must not be selected."""
    by_value = {name for name in texts if mostly_emotions(texts[name], mapped)}
    by_name = {name for name in texts if "emotion" in name.lower()}
    candidates = {name for name in by_value | by_name if not is_auxiliary_name(name)} or by_value
    primary = {name for name in candidates if name in by_value or plain_name(name) in ("emotion", "emotions")}
    labels = {clean_emotion(text) for name in primary for text in texts[name]}

    def get_spans(names: Collection[str]) -> set[tuple[int, float, float]]:
        return {
            (file_index, round(start, 3), round(end, 3))
            for file_index, tiers in enumerate(files)
            for tier in tiers
            if tier.name in names
            for start, end, _ in tier.intervals
        }

    # A tier that annotates the same intervals with other words, such as emotion_cause, is not a rater either.
    primary_spans = get_spans(primary)
    return primary | {
        name
        for name in candidates - primary
        if labels.intersection(map(clean_emotion, texts[name])) or primary_spans.isdisjoint(get_spans([name]))
    }
