"""`--by FIELD` and `--suspects N`."""

import csv
import io
import json

import pytest

from sertool.errors import SertoolError
from sertool.steps.report import FORMATS, scores
from tests.report.made_up import as_text, recording, run_rows, segment


def spoken(**run):
    rows = run_rows(speakers=8, clips=160, **run)
    return [row | {"language": "da" if row["speaker"] < "s06" else "en"} for row in rows]


def test_a_group_scores_as_its_rows_would_alone(render):
    rows = spoken() + spoken(seed=1)
    groups = scores(rows, by="language")["results"][0]["by"]["language"]
    assert [(name, one["speaker_count"], one["resampled"]) for name, one in groups.items()] == [
        ("da", 6, "speakers"),
        ("en", 2, "clips"),
    ]
    lines = list(csv.DictReader(io.StringIO(render(rows, "csv", by="language"))))
    for (name, group), line in zip(groups.items(), lines[1:], strict=True):
        (alone,) = scores(row for row in rows if row["language"] == name)["results"]
        assert group == {field: alone[field] for field in group}
        assert (line["by"], line["group"], float(line["uar_low"])) == ("language", name, alone["uar_interval"][0])
    low, high = groups["da"]["uar_interval"]
    assert f"da {groups['da']['uar']:.1f} [{low:.1f}, {high:.1f}] 120 6" in " ".join(
        render(rows, by="language").split()
    )


def test_values_are_tidied_and_ordered():
    ages = [10, 10.0, " 10", 9, None, ""]
    rows = [row | {"age": ages[number % 6]} for number, row in enumerate(run_rows())]
    groups = scores(rows, by="age")["results"][0]["by"]["age"]
    assert [(name, one["clips"]["scored"]) for name, one in groups.items()] == [("9", 10), ("10", 30), ("(none)", 20)]


def test_groups_with_other_classes_say_so(render):
    assert "not like for like" in render(run_rows(), "markdown", by="emotion")
    assert "not like for like" not in render(run_rows(), "markdown", by="gender")


def test_unlabelled_rows_are_counted_by_group(render):
    rows = [recording(f"{at}.wav", [segment(0, 1, "anger")], agent=agent) for at, agent in enumerate("aab")]
    assert "| a | 2 | 0 |" in render(rows, "markdown", by="agent")


@pytest.mark.parametrize(("field", "cause"), [("langauge", "did you mean 'language'"), ("scores", "must be text")])
def test_a_field_that_cannot_group_is_refused(field, cause):
    with pytest.raises(SertoolError, match=cause):
        scores(spoken(), by=field)


def believed(name, belief, **run):
    row = {"id": name, "path": f"/c/{name}.wav", "emotion": "fear", "prediction": "anger", "run": run}
    return row | {"scores": {"anger": 0.9 - belief, "fear": belief, "sadness": 0.1}}


DOUBTED = [
    believed("once", 0.0),
    believed("once", 0.4, seed=1),
    believed("always", 0.1),
    believed("always", 0.2, seed=1),
]
DOUBTED += [believed("little", 0.3), believed("seen", 0, include_seen=True), believed("bare", 0) | {"emotion": None}]


def test_suspects_are_ranked_by_their_mean_over_held_out_runs():
    found = scores(DOUBTED, suspects=2)["suspects"]
    fields = "path", "emotion", "emotion_score", "rival", "rival_score", "runs"
    assert [[one[name] for name in fields] for one in found] == [
        ["/c/always.wav", "fear", 15, "anger", 75, 2],
        ["/c/once.wav", "fear", 20, "anger", 70, 2],
    ]
    assert [one["id"] for one in scores(DOUBTED[::-1], suspects=99)["suspects"]] == ["always", "once", "little"]


def test_suspects_need_held_out_scores():
    with pytest.raises(SertoolError, match="never trained on"):
        scores(run_rows(include_seen=True), suspects=5)
    with pytest.raises(SertoolError, match="1 or more"):
        scores(DOUBTED, suspects=0)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_lists_the_suspects(render, format):
    text = render(DOUBTED[:5], format, suspects=1)
    assert "always.wav" in text and "once.wav" not in text


@pytest.mark.parametrize(
    ("format", "escaped"), [("table", "<a_b>\\x1b"), ("markdown", "\\<a\\_b\\>"), ("latex", "a\\_b")]
)
def test_a_suspects_label_stays_text(render, format, escaped):
    text = render(run_rows(classes=("<a_b>\x1b", "fear")), format, suspects=5)
    assert escaped in text.partition("Suspect labels")[2] and "\x1b" not in text


def test_the_options_reach_the_report(sertool):
    options = "--by", "language", "--by", "gender", "--suspects", 3, "--sort", "anger", "-f", "json"
    rows = spoken() + [recording("a.wav", [segment(0, 1, "neutral")]), recording("b.wav", [segment(0, 1, "anger")])]
    found = json.loads(sertool("report", *options, stdin=as_text(rows)).stdout)
    assert [*found["results"][0]["by"]] == ["language", "gender"] and len(found["suspects"]) == 3
    assert [line["path"] for line in found["recordings"]] == ["b.wav", "a.wav"]
