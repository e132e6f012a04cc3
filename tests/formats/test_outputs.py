"""An output replaces a file only if sertool wrote it and nobody has added to it."""

import errno
import fcntl
import threading

import pytest

from sertool.corpora.known.listing import list_corpora
from sertool.errors import UsageError
from sertool.formats.jsonlines import write_rows
from sertool.formats.locking import lock_file
from sertool.formats.outputs import check_output
from sertool.report.render.utterances import csv_lines
from sertool.steps.report import report
from tests.report.made_up import HEARD, as_text, call, run_rows

CALLS = [call("/calls/a.wav", 30)]
RATED = [
    row | {"ratings": {"arousal": index}, "true_ratings": {"arousal": index}} for index, row in enumerate(run_rows())
]


def assert_refused(path, kind):
    with pytest.raises(UsageError, match="name another file"):
        check_output(path, kind)


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("notes.md", "## To do\n\n| who | what |\n|---|---|\n| me | listen |\n", "a report"),
        ("notes.txt", "Monday\n\nCalls to review\n---------------\nthe third\n", "a report"),
        ("notes.html", "<!doctype html>\n<title>sertool notes</title>", "a report"),
        ("notes.tex", "% Needs \\usepackage{booktabs}\nMy table\n", "a report"),
        ("plan.csv", "label,scenario,owner\nerm,SC1,me\n", "a report"),
        ("mine.jsonl", '{"path": "a.wav", "emotion": "sad"}\n', "a manifest"),
        ("mine.jsonl", "a.wav sad\n", "a manifest"),
        ("other-tool.jsonl", '{"prediction": "sad"}\n', "predictions"),
        ("appended.jsonl", as_text(run_rows()) + '{"prediction": "sad"}\n', "predictions"),
        ("notes.h5", "notes", "a store"),
        ("pointer.safetensors", "version https://git-lfs.github.com/spec/v1\n", "a model"),
        ("list.txt", "name language clips\nmine en 3\n", "a list of corpora"),
        ("labels.csv", "id,path,corpus,speaker,emotion,start,end\n", "a manifest table"),
        ("labels.csv", "id,path,corpus,speaker,emotion\n", "utterances"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_resembles_an_output_is_not_replaced(tmp_path, name, text, kind):
    (tmp_path / name).write_text(text)
    assert_refused(tmp_path / name, kind)


@pytest.mark.parametrize("format", ["markdown", "latex", "table"])
def test_a_report_is_replaced_until_it_is_edited(tmp_path, format):
    for rows in (CALLS, run_rows(), run_rows("данные")):
        report(rows, path := tmp_path / "report", format=format)
    text = path.read_text()
    for edited in (text + "My notes\n", "My notes\n" + text, text.replace("UAR", "UAR (disappointing)")):
        path.write_text(edited)
        assert_refused(path, "a report")


@pytest.mark.parametrize(
    ("rows", "options"),
    [(CALLS, None), (CALLS, {}), (run_rows(), {"suspects": 3}), (RATED + run_rows("tess"), {"by": "gender"})],
)
def test_a_table_is_replaced_until_it_gains_a_column(tmp_path, rows, options):
    path, kind = tmp_path / "table.csv", "utterances" if options is None else "a report"
    if options is None:
        path.write_text("".join(csv_lines(rows, [*HEARD, 'odd, "class"'], ["arousal"])))
    else:
        report(rows, path, **options)
    check_output(path, kind)
    header, *lines = path.read_text().splitlines()
    for edited in (
        [f"{header},my_label", *(f"{line},sad" for line in lines)],
        [header, *lines[:-1], f"{lines[-1]},sad"],
        [header.replace(",channel,", ",channel,mine,").replace(",seeds,", ",seeds,mine,"), *(f"{x}," for x in lines)],
    ):
        path.write_text("\n".join(edited) + "\n")
        assert_refused(path, kind)


@pytest.mark.parametrize("figure_format", ["pdf", "svg", "png"])
def test_a_figure_replaces_only_a_figure(tmp_path, figure_format):
    for _ in range(2):
        report(run_rows(), figures=tmp_path, figure_format=figure_format)
    (path := max(tmp_path.iterdir())).write_text("my drawing")
    with pytest.raises(UsageError, match="name another file"):
        report(run_rows(), figures=tmp_path, figure_format=figure_format)
    assert path.read_text() == "my drawing"


def test_long_rows_and_the_list_of_corpora_are_recognised(tmp_path):
    write_rows([{"comment": "x" * 100_000} | row for row in run_rows(clips=2)], tmp_path / "rows")
    check_output(tmp_path / "rows", "predictions")
    (tmp_path / "list").write_text("".join(list_corpora()))
    check_output(tmp_path / "list", "a list of corpora")
    assert_refused(tmp_path / "list", "predictions")


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_a_lock_excludes_other_jobs_where_flock_is_unsupported(tmp_path, monkeypatch, error_number):
    def fail_flock(*_):
        raise OSError(error_number, "unsupported")

    def run_second_job():
        with lock_file(tmp_path / "output"):
            events.append("second")

    monkeypatch.setattr(fcntl, "flock", fail_flock)
    events, second_job = [], threading.Thread(target=run_second_job)
    with lock_file(tmp_path / "output"):
        second_job.start()
        second_job.join(0.3)
        events.append("first")
    second_job.join(30)
    assert events == ["first", "second"] and not list(tmp_path.iterdir())
