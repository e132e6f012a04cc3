"""The published Office-Caltech10 SURF accuracies, through `fit` and `embed`.

The two smallest tasks always run; `-m slow` runs the other ten.
"""

from functools import cache

import numpy as np
import pytest
from scipy.io import loadmat

from sertool.methods.subspace_settings import BdaSettings, JdaSettings, PcaSettings, TcaSettings, TjmSettings
from sertool.subspace.classifiers import nearest_labels
from sertool.subspace.problem import Problem
from sertool.subspace.scaling import scale_corpora
from tests.subspace.support import embed_both, settings_of

FILES = {"C": "Caltech10", "A": "amazon", "W": "webcam", "D": "dslr"}
TASKS = ["CA", "CW", "CD", "AC", "AW", "AD", "WC", "WA", "WD", "DC", "DA", "DW"]
SMALL_TASKS = ["WD", "DW"]
PUBLISHED = {
    "1nn": [23.70, 25.76, 25.48, 26.00, 29.83, 25.48, 19.86, 22.96, 59.24, 26.27, 28.50, 63.39],
    "pca": [36.95, 32.54, 38.22, 34.73, 35.59, 27.39, 26.36, 31.00, 77.07, 29.65, 32.05, 75.93],
    "tca": [45.82, 30.51, 35.67, 40.07, 35.25, 34.39, 29.92, 28.81, 85.99, 32.06, 31.42, 86.44],
    "jda": [44.78, 41.69, 45.22, 39.36, 37.97, 39.49, 31.17, 32.78, 89.17, 31.52, 33.09, 89.49],
    "tjm": [46.76, 38.98, 44.59, 39.45, 42.03, 45.22, 30.19, 29.96, 89.17, 31.43, 32.78, 85.42],
}
# No figures are published for these two at their defaults. They are ours, as docs/subspace.md gives them.
DOCUMENTED = {
    "pca": [45.09, 34.58, 46.50, 38.65, 43.05, 36.31, 31.08, 34.86, 92.36, 31.88, 31.52, 88.81],
    "utcl": [35.80, 34.92, 42.68, 35.44, 32.20, 36.31, 27.16, 31.42, 89.81, 31.08, 34.13, 89.49],
}
SETTINGS = {
    "pca": PcaSettings(scaling="zscore", dimensions=100, unit_length=False),
    "tca": TcaSettings(scaling="zscore", dimensions=20, regularization=1, unit_length=False),
    "jda": JdaSettings(scaling="zscore", dimensions=100, regularization=1, rounds=10),
    "tjm": TjmSettings(scaling="zscore", dimensions=20, regularization=1, rounds=10, unit_length=False),
}


@cache
def domain(folder, letter):
    contents = loadmat(folder / "office-caltech-surf" / f"{FILES[letter]}_SURF_L10.mat")
    counts = contents["fts"].astype(float)
    return counts / counts.sum(axis=1, keepdims=True), contents["labels"].ravel().astype(int) - 1


@pytest.fixture(params=[task if task in SMALL_TASKS else pytest.param(task, marks=pytest.mark.slow) for task in TASKS])
def task(request):
    return request.param


@pytest.mark.parametrize("method", PUBLISHED)
def test_published_accuracy_within_one_sample(real_data, method, task):
    (source, labels), (target, truth) = domain(real_data, task[0]), domain(real_data, task[1])
    if method == "1nn":
        points, _ = scale_corpora("zscore", source, np.zeros(len(source), int), target)
    else:
        points = embed_both(method, SETTINGS[method], source, labels, target)
    right = (nearest_labels(Problem(points, labels)) == truth).sum()
    published = round(PUBLISHED[method][TASKS.index(task)] / 100 * len(truth))
    print(f"{method} {task}: {100 * right / len(truth):.2f} %, {right - published:+d} samples")
    assert abs(right - published) <= 1


@pytest.mark.parametrize("method", DOCUMENTED)
def test_the_defaults_score_as_documented(real_data, method, task):
    (source, labels), (target, truth) = domain(real_data, task[0]), domain(real_data, task[1])
    points = embed_both(method, settings_of(method), source, labels, target)
    accuracy = 100 * np.mean(nearest_labels(Problem(points, labels)) == truth)
    print(f"{method} at its defaults, {task}: {accuracy:.2f} %")
    assert accuracy == pytest.approx(DOCUMENTED[method][TASKS.index(task)], abs=1)


@pytest.mark.parametrize("task", SMALL_TASKS)
@pytest.mark.parametrize(("balance", "method", "same"), [(0, "tca", TcaSettings), (0.5, "jda", JdaSettings)])
def test_bda_identities(real_data, task, balance, method, same):
    (source, labels), (target, _) = domain(real_data, task[0]), domain(real_data, task[1])
    common = {"scaling": "zscore", "dimensions": 100, "regularization": 1}
    ours = embed_both("bda", BdaSettings(balance=balance, **common), source, labels, target)
    theirs = embed_both(method, same(**common), source, labels, target)
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-6)
