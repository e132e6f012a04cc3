"""Which utterances to label: random sampling, stratified by predicted class and by speaker."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from sertool.labelling.utterances import Utterance


def select_utterances(utterances: Sequence[Utterance], count: int) -> list[Utterance]:
    """At most `count`, most useful first. The result does not depend on the order of `utterances`."""
    pool = sorted(utterances, key=lambda utterance: (utterance.clip.id, utterance.clip.path))
    pool = [pool[index] for index in np.random.default_rng(0).permutation(len(pool))]
    pool = _interleave_groups(pool, lambda utterance: (_get_top_class(utterance), utterance.speaker))
    # The highest score of each class goes first, so the strongest alarms are included.
    classes = sorted({name for utterance in pool for name in utterance.scores})
    peak_indices = {int(np.argmax([utterance.scores.get(name, -1) for utterance in pool])) for name in classes}
    pool = [pool[index] for index in sorted(range(len(pool)), key=lambda index: index not in peak_indices)]
    return _interleave_groups(pool, _get_top_class)[:count]


def _get_top_class(utterance: Utterance) -> str | None:
    """None for a manifest row, which has no scores."""
    return max(utterance.scores, key=utterance.scores.__getitem__, default=None)


def _interleave_groups(pool: list[Utterance], get_group: Callable[[Utterance], Hashable]) -> list[Utterance]:
    """In round-robin order: the first member of each group, then the second, and so on."""
    counts, ranks = Counter[Hashable](), []
    for group in map(get_group, pool):
        ranks.append(counts[group])
        counts[group] += 1
    return [pool[index] for index in np.argsort(ranks, kind="stable")]
