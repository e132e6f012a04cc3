"""Bootstrap intervals that resample whole speakers, whose clips are far from independent."""

import numpy as np

DRAWS = 2000
LEVEL = 95
FEWEST_SPEAKERS = 5  # with fewer there are too few distinct resamples to read percentiles from
_WEIGHTS_AT_ONCE = 2_000_000
_MOST_HANDS = _WEIGHTS_AT_ONCE // DRAWS


def tally(groups: np.ndarray, truth: np.ndarray, predicted: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """For each of `shape` = (groups, classes): the right answers, the clips and all answers, along a first axis."""
    first = groups.astype(np.intp) * shape[1]
    cells = ((first + truth)[truth == predicted], first + truth, first + predicted)
    return np.stack([np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape) for cell in cells])


def resample(units: np.ndarray, repeats: np.ndarray, truth: np.ndarray, predicted: np.ndarray, seed: int) -> np.ndarray:
    """Tallies of shape (3, DRAWS, repeats, classes), from drawing the units with replacement.

    A unit is a speaker or a clip. A repeat is one seed of one method; every repeat sees the same draws, which pairs
    them. Neither the order of the rows nor the numbering of the units changes the result.
    """
    random = np.random.default_rng(seed)
    repeat_count, classes = int(repeats.max()) + 1, int(max(truth.max(), predicted.max())) + 1
    names, units = np.unique(units, return_inverse=True)

    # Units with the same outcomes are interchangeable, so a million clips are drawn as a few kinds of clip.
    tokens = random.integers(2**64, size=(repeat_count, classes, classes), dtype=np.uint64)
    signatures = np.zeros(len(names), np.uint64)
    np.add.at(signatures, units, tokens[repeats, truth, predicted])
    _, examples, kinds, sizes = np.unique(signatures, return_index=True, return_inverse=True, return_counts=True)
    kept = examples[kinds[units]] == units
    groups = kinds[units[kept]] * repeat_count + repeats[kept]
    counts = tally(groups, truth[kept], predicted[kept], (len(sizes) * repeat_count, classes))
    counts = counts.reshape(3, len(sizes), -1).astype(float)

    step = max(1, _WEIGHTS_AT_ONCE // len(sizes))
    draws = [
        random.multinomial(len(names), sizes / len(names), min(step, DRAWS - done)).astype(float) @ counts
        for done in range(0, DRAWS, step)
    ]
    return np.concatenate(draws, axis=1).reshape(3, DRAWS, repeat_count, classes)


def resample_sums(units: np.ndarray, repeats: np.ndarray, terms: np.ndarray, seed: int) -> np.ndarray:
    """Sums of shape (DRAWS, repeats, terms), from drawing the units with replacement. `terms` is (terms, rows)."""
    random = np.random.default_rng(seed)
    names, units = np.unique(units, return_inverse=True)
    # Very many units are dealt at random into hands, which are drawn instead; the sums vary just as much.
    hands, repeat_count = min(len(names), _MOST_HANDS), int(repeats.max()) + 1
    by_value = np.argsort(np.bincount(units, random.random(len(terms)) @ terms), kind="stable")
    hand = np.empty(len(names), np.intp)
    hand[by_value] = random.permutation(len(names)) % hands  # by value, so that the units' numbering does not matter
    groups = hand[units] * repeat_count + repeats
    sums = np.stack([np.bincount(groups, term, hands * repeat_count) for term in terms], -1).reshape(hands, -1)
    weights = random.multinomial(hands, np.full(hands, 1 / hands), DRAWS).astype(float)
    return (weights @ sums).reshape(DRAWS, repeat_count, len(terms))


def interval(draws: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(draws, [50 - LEVEL / 2, 50 + LEVEL / 2])
    return float(low), float(high)
