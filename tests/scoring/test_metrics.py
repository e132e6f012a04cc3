import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from sertool.scoring.intervals import interval, resample, resample_sums, tally
from sertool.scoring.metrics import calibration_error, class_scores, concordance, confusion_matrix, moments, uar

labels = st.integers(0, 5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(labels, labels), min_size=1, max_size=40))
def test_scores_equal_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    scores = class_scores(*tally(np.zeros_like(truth), truth, predicted, (1, 6)))
    assert uar(truth, predicted) == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert scores["uar"][0] == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert scores["accuracy"][0] == pytest.approx(reference.accuracy_score(truth, predicted))
    assert scores["f1"][0] == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    assert (
        confusion_matrix(truth, predicted, 6) == reference.confusion_matrix(truth, predicted, labels=range(6))
    ).all()


def test_calibration_error_weighs_each_bin_by_its_clips():
    confidence = np.array([0.9, 0.9, 0.9, 0.9, 0.5, 0.5, 1.0])
    correct = np.array([1, 1, 0, 0, 1, 1, 1], dtype=bool)
    assert calibration_error(confidence, correct) == pytest.approx((4 * 0.4 + 2 * 0.5 + 0) / 7)


def accuracy_interval(units, right):
    zeros = np.zeros(len(right), int)
    return interval(class_scores(*resample(units, zeros, zeros, 1 - right, seed=0))["accuracy"])


def test_interval_over_clips_is_the_binomial_one():
    right = (np.arange(2500) % 5 < 3).astype(int)
    margin = 1.96 * np.sqrt(0.6 * 0.4 / 2500)
    assert accuracy_interval(np.arange(2500), right) == pytest.approx((0.6 - margin, 0.6 + margin), abs=0.002)


def test_interval_over_speakers_equals_a_plain_bootstrap():
    random = np.random.default_rng(1)
    speakers = np.repeat(np.arange(30), 20)
    right = (random.random(600) < random.random(30)[speakers]).astype(int)
    plain = right.reshape(30, 20).mean(1)[random.integers(30, size=(20000, 30))].mean(1)
    assert accuracy_interval(speakers, right) == pytest.approx(interval(plain), abs=0.012)
    assert np.ptp(accuracy_interval(speakers, right)) > 2 * np.ptp(accuracy_interval(np.arange(600), right))


def test_concordance_of_cases_worked_by_hand():
    def ccc(truth, predicted):
        return concordance(moments(np.array(truth, float), np.array(predicted, float)).sum(1))

    assert ccc([1, 2, 3], [1, 2, 3]) == pytest.approx(1) and ccc([1, 2, 3], [3, 2, 1]) == pytest.approx(-1)
    assert ccc([1, 2, 3], [2, 3, 4]) == pytest.approx((4 / 3) / (4 / 3 + 1))  # a shift costs, unlike in Pearson's r
    assert ccc([1e9 + 1, 1e9 + 2, 1e9 + 3], [1e9 + 2, 1e9 + 3, 1e9 + 4]) == pytest.approx(4 / 7)
    assert ccc([1, 2, 3], [2, 2, 2]) == ccc([0.1] * 3, [0.1] * 3) == 0


def test_sums_over_very_many_clips_vary_as_the_clips_do():
    values = np.random.default_rng(2).normal(size=(1, 40_000))
    sums = resample_sums(np.arange(40_000), np.zeros(40_000, int), values, seed=0)
    assert sums.std() == pytest.approx(200, rel=0.08) and sums.mean() == pytest.approx(values.sum(), abs=15)
