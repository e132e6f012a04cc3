import csv
import logging
from collections import Counter

import pytest
import soundfile

from sertool.formats.jsonlines import to_line, write_rows
from sertool.steps.adapt import adapt
from sertool.steps.evaluate import evaluate
from sertool.steps.featurize import featurize
from sertool.steps.fetch import fetch
from sertool.steps.label import write_labelling_page
from sertool.steps.predict import predict
from tests.browser import browser, page  # noqa: F401
from tests.recordings import SAMPLE_RATE, joined

# ruff: noqa: F811


def open_page(page, predictions, name="label.html", **options):
    write_labelling_page(predictions, output := predictions.with_name(name), **options)
    page.goto(output.as_uri())


def save_labels(page, path):
    with page.expect_download() as download:
        page.keyboard.press("d")
    assert download.value.suggested_filename == "labels.csv"
    download.value.save_as(path)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_playback_keys_reload_and_the_saved_file(page, write_predictions, tmp_path, caplog):
    predictions = write_predictions()
    open_page(page, predictions)
    page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('audio').currentTime > 0")
    assert page.evaluate("() => document.querySelector('audio').duration") == pytest.approx(1, abs=0.15)
    page.keyboard.press("s")
    assert "model" not in page.inner_text("body")
    page.keyboard.press("1")
    assert "neutral · model: anger" in page.inner_text("#answers")
    page.keyboard.type("1un")  # label, undo, new class
    page.keyboard.type(" Stressed  1\n")

    page.reload()
    assert page.inner_text("#counts") == "2 labelled, 1 skipped, 1 left"
    open_page(page, predictions, "other.html", count=3)
    assert page.inner_text("#counts") == "0 labelled, 0 skipped, 3 left"
    page.goto((tmp_path / "label.html").as_uri())
    page.keyboard.press("3")
    assert page.is_visible("#finished")
    page.get_by_role("button", name="skipped").click()
    page.keyboard.press("2")

    rows = save_labels(page, tmp_path / "Downloads/labels.csv")
    assert [row["emotion"] for row in rows] == ["anger", "neutral", "stressed 1", "stressed 1"]
    (tmp_path / "calls/unsampled.wav").touch()
    with caplog.at_level(logging.WARNING):
        clips = fetch(["mine"], tmp_path / "Downloads/labels.csv")
    assert "unsampled" not in caplog.text
    expected = {(row["path"], float(row["end"]), row["emotion"]) for row in rows}
    assert {(clip.path, clip.end, clip.emotion) for clip in clips} == expected
    assert len({clip.speaker for clip in clips}) == 4


def test_files_of_several_people_merge_as_raters(sertool, page, write_predictions, tmp_path):
    open_page(page, write_predictions())
    page.on("dialog", lambda dialog: dialog.accept())
    for name, keys in (("labels.csv", "112s"), ("labels (1).csv", "122s"), ("labels (2).csv", "12s1")):
        page.keyboard.type(keys)
        save_labels(page, tmp_path / "raters" / name)
        page.click("#reset")
    clips = fetch(["mine"], tmp_path / "raters")
    assert Counter((clip.emotion, *clip.extra["votes"].values()) for clip in clips) == Counter(
        [("neutral", 3), ("anger", 2, 1), ("anger", 2), ("neutral", 1)]
    )
    (tmp_path / "all.csv").write_bytes(b"".join(path.read_bytes() for path in (tmp_path / "raters").iterdir()))
    assert fetch(["mine"], tmp_path / "all.csv") == clips
    first, second, third = sorted((tmp_path / "raters").iterdir())
    output = sertool("fetch", "mine", "--from", first, "--from", second, third).stdout
    assert output == "".join(to_line(clip.to_row()) for clip in clips)


def test_names_labels_and_transcripts_stay_text_on_a_phone(page, write_predictions, tmp_path):
    names = ['=<b id=x>"ü", {{ 1 }}.wav', "line\nbreak\udcff.wav"]
    text, label = '=1+1 </script><b id="x"> <!-- ' + "w" * 200, '=<b id=x>"a", b'
    page.set_viewport_size({"width": 360, "height": 740})
    open_page(page, write_predictions(names, 1, text=text))
    assert page.text_content("#transcript") == text
    page.click("#new-class")
    page.fill("#class-name", label)
    page.keyboard.press("Enter")
    page.click("#classes button:last-child", trial=True)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    page.click("#classes button:last-child")
    assert names[0] in page.inner_text("#answers")
    assert page.locator("#x").count() == 0
    rows = save_labels(page, tmp_path / "labels.csv")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]
    clips = fetch(["mine"], tmp_path / "labels.csv")
    assert {(clip.path, clip.emotion, clip.extra["text"]) for clip in clips} == {
        (str(tmp_path / "calls" / name), label, text) for name in names
    }


def test_labelling_works_without_local_storage(page, write_predictions, tmp_path):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })")
    open_page(page, write_predictions())
    assert "Save labels.csv before you reload" in page.inner_text("#warning")
    page.keyboard.press("2")
    assert [row["emotion"] for row in save_labels(page, tmp_path / "labels.csv")] == ["anger"]


def test_predict_label_fetch_and_adapt_improve_the_model(page, whisper_model, small_whisper, demo_clips, tmp_path):
    # The VAD detects these two synthetic emotions most often.
    clips = [clip for clip in demo_clips[160:] if clip.emotion in ("anger", "disgust")]
    speakers = sorted({clip.speaker for clip in clips})[1:]
    (directory := tmp_path / "calls").mkdir()
    turns = []
    for speaker in speakers:
        speaker_clips = [clip for clip in clips if clip.speaker == speaker]
        samples, spans = joined(speaker_clips)
        soundfile.write(path := directory / f"{speaker}.wav", samples, SAMPLE_RATE)
        turns += [(str(path), *span, clip.emotion) for span, clip in zip(spans, speaker_clips, strict=True)]
    model = whisper_model / "model.safetensors"
    write_rows(predict(model, directory), tmp_path / "calls.jsonl")

    open_page(page, tmp_path / "calls.jsonl", count=18)
    data = page.evaluate("() => JSON.parse(document.getElementById('data').textContent)")
    for path, start, end, *_ in csv.reader(clip["csvPrefix"] for clip in data["clips"]):
        (label,) = [turn[3] for turn in turns if turn[0] == path and turn[1] < float(end) and float(start) < turn[2]]
        page.keyboard.press(str(data["classes"].index(label) + 1))
    assert len(save_labels(page, tmp_path / "Downloads/labels.csv")) == 18
    adapted = adapt(model, fetch(["mine"], tmp_path / "Downloads/labels.csv"), tmp_path / "mine.safetensors")

    # This checks that the labels reach the model. With a random encoder, transfer to another voice is chance.
    test_clips = [clip for clip in clips if clip.speaker in speakers]
    store = featurize(test_clips, tmp_path / "test.h5", models=[small_whisper])
    before, after = (
        sum(row["prediction"] == row["emotion"] for row in evaluate(path, store, include_seen=True)) / len(test_clips)
        for path in (model, adapted)
    )
    assert after > before
