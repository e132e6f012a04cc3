"""Episodes: simulated speakers of a recording, with random lengths and class mixes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sertool.formats.manifest import Clip
from sertool.models.context import MAX_EPISODE_LENGTH


class ClassMix(Enum):
    BALANCED = auto()
    MOSTLY_NEUTRAL = auto()
    ONE_CLASS = auto()
    NEUTRAL_AND_ONE_CLASS = auto()
    ASSUMED_NEUTRAL = auto()


class Episode(NamedTuple):
    mix: ClassMix
    indices: np.ndarray


def sample_episodes(
    clips: Sequence[Clip], labels: np.ndarray, is_neutral: np.ndarray, indices: np.ndarray, count: int,
    random: np.random.Generator,
) -> Iterator[Episode]:  # fmt: skip
    """From `indices`, which are of one corpus, and are all labelled or all assumed neutral."""
    pools_by_condition: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in indices:
        clip = clips[index]
        if not {"voice", "pitch"}.intersection(clip.extra.get("transforms", ())):  # those make another speaker
            pools_by_condition[clip.id.removeprefix(clip.parent or clip.id)][clip.speaker_id].append(index)
    conditions = [list(map(np.array, pools.values())) for pools in pools_by_condition.values()]
    sizes = [np.array(list(map(len, pools))) for pools in conditions]
    totals, is_assumed = np.array(list(map(np.sum, sizes))), clips[indices[0]].assumed_neutral
    one_hot, present = np.eye(len(is_neutral)), np.unique(labels[indices])
    for condition in random.choice(len(conditions), count, p=totals / totals.sum()) if conditions else ():
        # Calm speech also comes from several speakers at once, as it does when diarization has merged them.
        speaker_count = min(random.choice([1, 1, 2, 3]) if is_assumed else 1, len(sizes[condition]))
        speakers = random.choice(len(sizes[condition]), speaker_count, False, sizes[condition] / totals[condition])
        pool = np.concatenate([conditions[condition][speaker] for speaker in speakers])
        mix = ClassMix.ASSUMED_NEUTRAL if is_assumed else list(ClassMix)[random.integers(4)]
        class_weights = {
            ClassMix.MOSTLY_NEUTRAL: 3 * is_neutral + random.dirichlet(np.ones(len(is_neutral))),
            ClassMix.ONE_CLASS: (chosen := one_hot[random.choice(present)]),
            ClassMix.NEUTRAL_AND_ONE_CLASS: is_neutral + chosen * random.uniform(0.2, 1.5),
        }.get(mix, np.ones(len(is_neutral)))[present]
        counts = random.multinomial(random.integers(MAX_EPISODE_LENGTH) + 1, class_weights / class_weights.sum())
        parts = [
            random.permutation(pool[labels[pool] == label])[:size] for label, size in zip(present, counts, strict=True)
        ]
        if len(episode := np.concatenate(parts)):
            yield Episode(mix, episode)
