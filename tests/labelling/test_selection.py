from collections import Counter

import numpy as np

from sertool.formats.manifest import Clip
from sertool.labelling.selection import select_utterances
from sertool.labelling.utterances import Utterance

CLASSES = ("neutral", "anger", "sadness")


def build_pool(size, emotional_share=0.05, speaker_count=10):
    random = np.random.default_rng(0)
    labels = random.choice(3, size, p=[1 - 2 * emotional_share, emotional_share, emotional_share])
    odds = np.exp(4 * np.eye(3)[labels] + random.normal(0, 0.5, (size, 3)))
    return [
        Utterance(
            Clip(str(index), f"{index % speaker_count}.wav", emotion=CLASSES[label]),
            dict(zip(CLASSES, (row / row.sum()).tolist(), strict=True)),
        )
        for index, (label, row) in enumerate(zip(labels, odds, strict=True))
    ]


def test_a_mostly_neutral_pool_gives_every_class_and_speaker_and_the_strongest_alarm():
    pool = build_pool(3000)
    selected = select_utterances(pool, 30)
    assert len({utterance.clip.id for utterance in selected}) == 30
    assert min(Counter(utterance.clip.emotion for utterance in selected)[name] for name in CLASSES) >= 6
    assert len({utterance.speaker for utterance in selected}) == 10
    assert max(pool, key=lambda utterance: utterance.scores["anger"]) in selected


def test_selection_is_independent_of_row_order_and_a_prefix_of_a_larger_one():
    pool = build_pool(200)
    assert select_utterances(pool[::-1], 20) == select_utterances(pool, 40)[:20]


def test_count_may_exceed_the_pool_and_scores_may_be_identical():
    pool = [utterance._replace(scores={"anger": 1.0, "neutral": 0}) for utterance in build_pool(5)]
    assert sorted(utterance.clip.id for utterance in select_utterances(pool, 60)) == list("01234")
    assert select_utterances([], 60) == []


def test_unscored_rows_are_stratified_by_speaker():
    speakers = ["ann"] * 90 + ["bo"] * 5 + ["cy"] * 5
    pool = [Utterance(Clip(str(index), "a.wav", speaker=name), {}) for index, name in enumerate(speakers)]
    assert Counter(utterance.speaker for utterance in select_utterances(pool, 9)) == {"ann": 3, "bo": 3, "cy": 3}


def test_unscored_rows_are_selected_among_scored_ones():
    pool = [one._replace(scores={}) if index % 2 else one for index, one in enumerate(build_pool(200))]
    assert 8 <= sum(not utterance.scores for utterance in select_utterances(pool, 40)) <= 32
