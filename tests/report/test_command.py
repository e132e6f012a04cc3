import json

import pytest

from sertool.errors import SertoolError, UsageError
from sertool.steps.report import report
from tests.report.made_up import as_text, run_rows


def test_a_table_under_cron_is_quiet_and_imports_nothing_heavy(sertool):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPROFILEIMPORTTIME": "1"}
    done = sertool("report", stdin=as_text(run_rows("данные")), env=env)
    assert "erm on данные" in done.stdout and "Confusion" in done.stdout
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"matplotlib", "sklearn", "scipy", "torch", "jinja2", "h5py"}


def test_fail_under_writes_the_report_and_then_fails(sertool):
    rows = as_text(run_rows("emodb", skill=1) + run_rows("tess", skill=0.1))
    done = sertool("report", "--format", "json", "--fail-under", 50, stdin=rows, status=1)
    assert json.loads(done.stdout)["uar"] > 50
    assert done.stderr.endswith("is under 50: erm on tess\n")


def test_fail_under_passes_at_the_floor_and_needs_labels(render):
    assert "100.0" in render(run_rows(skill=1), fail_under=100)
    with pytest.raises(SertoolError, match="no clip could be scored"):
        render([{"prediction": "fear"}], fail_under=0)


def test_a_failed_upstream_leaves_no_output(sertool, tmp_path):
    done = sertool("report", "-o", tmp_path / "report.html", status=1)
    assert "no rows" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.json", "{"), ("a.CSV", "label,"), ("a.md", "## "), ("a.tex", "% "), ("a.html", "<!doctype"), ("a", "Scores")],
)
def test_the_suffix_chooses_the_format(tmp_path, name, start):
    (tmp_path / "rows").write_text(as_text(run_rows()))
    report([tmp_path / "rows"], tmp_path / name)
    assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "markdwn"}, "did you mean 'markdown'"),
        ({"metric": "acuracy"}, "did you mean 'accuracy'"),
        ({"figure_format": "jpg"}, "unknown figure format"),
        ({"fail_under": float("nan")}, "from 0 to 100"),
        ({"output": "report.pdf"}, "--figures DIR"),
        ({"output": "rows"}, "also an input"),
        ({"figures": "rows"}, "not a folder"),
    ],
)
def test_bad_usage_is_refused_before_reading(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").write_text("not read")
    with pytest.raises(UsageError, match=cause):
        report(["rows"], **options)


def failed(rows):
    return [row | {"prediction": None, "scores": None, "error": "unreadable"} for row in rows]


PERFECT = run_rows(skill=1, clips=100)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (PERFECT[:1] + failed(PERFECT[1:]), "1 scored, 99 failed"),
        (PERFECT[:1] + [row | {"emotion": None} for row in failed(PERFECT[1:])], "1 scored, 99 failed"),
        (PERFECT[:40] + [row | {"emotion": "boredom"} for row in PERFECT[40:]], "60 outside the model's classes"),
        (PERFECT + failed(run_rows("tess")), "no clip could be scored.*on tess"),
        (PERFECT + [row | {"emotion": "calm"} for row in run_rows("tess")], "no clip could be scored.*on tess"),
        (PERFECT[:80] + failed(PERFECT[80:]), "UAR 80, with failed clips counted as wrong, is under 90"),
    ],
)
def test_fail_under_is_not_passed_by_leaving_clips_unscored(render, rows, cause):
    with pytest.raises(SertoolError, match=cause):
        render(rows, fail_under=90)


def test_fail_under_bears_a_few_unscored_clips(render):
    rows = PERFECT[:80] + failed(PERFECT[80:85]) + [row | {"emotion": "calm"} for row in PERFECT[85:]]
    assert "100.0" in render(rows, fail_under=90)
