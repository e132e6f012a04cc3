"""A difference of solver or budget is not shown as a method's gain."""

import re

import pytest

from tests.report.made_up import run_rows


def create_rows(method, skill, **run):
    return run_rows(skill=skill, method=method, **{"backbone": "linear"} | run)


def count_bold_figures(markdown):
    return len(re.findall(r"\*\*\+?\d+\.\d\*\*", markdown))


@pytest.mark.parametrize(
    ("erm_run", "mldg_run", "same_solver"),
    [
        ({}, {}, False),
        ({"settings": {"ridge": 2}}, {}, False),
        ({"settings": {"steps": 300}}, {"settings": {"steps": 3000}}, False),
        ({"backbone": "mlp"}, {"backbone": "mlp", "settings": {"optimizer": "sgd"}}, False),
        ({"backbone": "resnet18", "preset": "thesis"}, {"backbone": "resnet18", "preset": "thesis"}, False),
        ({"settings": {"steps": 300}}, {"settings": {"alpha": 0.1}}, True),
        ({"chosen": {"steps": 100}}, {"chosen": {"steps": 300}}, True),
        ({"backbone": "mlp"}, {"backbone": "mlp"}, True),
    ],
)
def test_a_gain_is_bold_only_with_the_same_solver(render, record, erm_run, mldg_run, same_solver):
    rows = create_rows("erm", 0.2, **erm_run) + create_rows("mldg", 1, **mldg_run)
    comparison = render(rows, "markdown").partition("## All scores")[0]
    assert count_bold_figures(comparison) == 2 * same_solver
    summary = record(rows)
    assert summary["results"][1]["difference"]["same_solver"] == same_solver
    assert any("solver or training budget differs" in note for note in summary["notes"]) != same_solver


def test_the_baseline_is_the_erm_with_the_same_solver(record):
    rows = create_rows("erm", 0.2) + create_rows("erm", 0.3, settings={"steps": 300}) + create_rows("mldg", 1)
    assert record(rows)["results"][2]["difference"]["baseline"] == "erm steps=300"
