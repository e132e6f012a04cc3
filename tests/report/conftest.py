import json

import pytest

from sertool.steps.report import report
from tests.report.made_up import as_text


@pytest.fixture
def render(tmp_path):
    """The report on some rows, as text."""

    def render(rows, format="table", **options):
        (tmp_path / "rows.jsonl").write_text(as_text(rows))
        report([tmp_path / "rows.jsonl"], tmp_path / "report.out", format=format, **options)
        return (tmp_path / "report.out").read_text(encoding="utf-8")

    return render


@pytest.fixture
def record(render):
    return lambda rows: json.loads(render(rows, "json"))
