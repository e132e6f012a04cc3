import csv
import json
import re
from pathlib import Path

import pytest
import soundfile

from sertool.errors import SertoolError, UsageError
from sertool.formats.manifest import write_manifest
from sertool.labelling.utterances import read_utterances
from sertool.steps.fetch import fetch
from sertool.steps.label import write_labelling_page
from tests.recordings import SAMPLE_RATE, call

RELEASED_ROWS = Path(__file__).parents[1] / "formats/version-1/predictions.jsonl"


def read_page_rows(page_path):
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page_path.read_text())[1])
    return list(csv.DictReader([data["csvHeader"], *(clip["csvPrefix"] for clip in data["clips"])]))


def write_rows(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_command_reads_stdin_and_prints_the_path(sertool, write_predictions, tmp_path):
    output = tmp_path / "label.html"
    result = sertool("label", "-o", output, "--count", 3, stdin=write_predictions().read_text())
    assert result.stdout == f"{output}\n"
    assert "holds the audio of 3 utterances" in result.stderr
    assert len(read_page_rows(output)) == 3


def test_a_page_replaces_only_a_page(write_predictions, tmp_path):
    predictions, output = write_predictions(), tmp_path / "label.html"
    write_labelling_page(predictions, output, count=1)
    write_labelling_page(predictions, output, count=2)
    assert len(read_page_rows(output)) == 2
    output.write_text("<p>notes")
    with pytest.raises(UsageError, match="not a labelling page"):
        write_labelling_page(predictions, output)


def test_speakers_are_distinct_across_files_and_channels_unless_named(tmp_path):
    def build_row(path, speaker=None, **fields):
        return {"path": path, "speaker": speaker, "prediction": None, "segments": [{"start": 0, "end": 1} | fields]}

    rows = [build_row(path, channel=channel) for path in ("x/a.wav", "y/a.wav") for channel in (1, 2)]
    rows += [build_row("b.wav", "ann"), build_row("c.wav", "ann"), build_row("b.wav", "ann")]
    utterances = read_utterances([write_rows(tmp_path / "rows.jsonl", *rows)])
    speakers = [utterance.speaker for utterance in utterances]
    assert len(set(speakers[:4])) == 4
    assert speakers[4:] == ["ann", "ann"]
    assert utterances[0].clip.id.endswith("x/a.wav@0-1.0#1")  # rows of 0.2.0 have no segment ids


def test_an_eval_row_is_one_utterance():
    rows = [json.loads(line) for line in RELEASED_ROWS.read_text().splitlines()]
    utterances = {utterance.clip.id: utterance for utterance in read_utterances([RELEASED_ROWS])}
    assert utterances.keys() == {row["id"] for row in rows}
    assert utterances[rows[-1]["id"]].scores == rows[-1]["scores"]


def test_a_manifest_is_cut_as_fetch_cuts_it(spoken, tmp_path):
    (directory := tmp_path / "calls").mkdir()
    soundfile.write(directory / "long.wav", call(spoken[:4])[0], SAMPLE_RATE)
    write_manifest([*fetch(["calls"], directory), spoken[5]], tmp_path / "calls.jsonl")
    write_labelling_page(tmp_path / "calls.jsonl", tmp_path / "label.html")
    rows = read_page_rows(tmp_path / "label.html")
    expected_ids = {clip.id for clip in fetch(["calls"], directory, utterances=True)}
    assert len(expected_ids) == 4
    assert {row["id"] for row in rows} == expected_ids | {spoken[5].id}
    assert not any(row["model_prediction"] for row in rows)


def test_missing_and_corrupt_files_are_reported_and_replaced(write_predictions, tmp_path, caplog):
    predictions = write_predictions(["good.wav", "moved.wav", "corrupt.wav"])
    (tmp_path / "calls/moved.wav").unlink()
    (tmp_path / "calls/corrupt.wav").write_text("not audio")
    write_labelling_page(predictions, tmp_path / "label.html", count=2)
    assert [Path(row["path"]).name for row in read_page_rows(tmp_path / "label.html")] == ["good.wav"] * 2
    assert "moved.wav" in caplog.text and "corrupt.wav" in caplog.text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"path": "moved.wav"}, "1 audio file not found: .*moved.wav"),
        ({}, "rows.jsonl: .*(audio|format|read)"),
        ({"path": None}, 'rows.jsonl:1: needs a "path"'),
        ({"segments": [], "no_speech": True}, "rows.jsonl: no utterances"),
        ({"segments": [3]}, 'rows.jsonl:1: "segments" must be'),
        ({"segments": [{"start": 2, "end": 1}]}, "rows.jsonl:1: end .* is not after start"),
        ({"scores": {"anger": "high"}}, 'rows.jsonl:1: "scores" must be'),
        ({"format": "sertool-predictions/9"}, "upgrade sertool"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, fields, message):
    source = write_rows(tmp_path / "rows.jsonl", {"path": "rows.jsonl", "prediction": "anger"} | fields)
    with pytest.raises(SertoolError, match=message):
        write_labelling_page(source, tmp_path / "label.html")
    assert not (tmp_path / "label.html").exists()


def test_long_utterances_are_trimmed_to_50_kb_a_clip(write_predictions, tmp_path):
    write_labelling_page(write_predictions(["a.wav"], 2, seconds=15), tmp_path / "one.html", count=1)
    write_labelling_page(tmp_path / "calls.jsonl", tmp_path / "two.html", count=2)
    one, two = ((tmp_path / name).stat().st_size for name in ("one.html", "two.html"))
    assert one + 99 * (two - one) < 5_000_000
    assert {float(row["end"]) - float(row["start"]) for row in read_page_rows(tmp_path / "two.html")} == {11}
