"""Speakers through `predict`: diarization, context, `--segments` and the segment formats."""

import io
import json

import pytest
import soundfile

import sertool
from sertool.formats.manifest import Clip
from sertool.formats.store import read_stores
from sertool.inference.pipeline import EmbeddedRecording, EmbeddedSegment
from sertool.steps.fetch import fetch
from sertool.steps.predict import PredictJob, predict
from sertool.steps.train import train
from tests.recordings import SAMPLE_RATE, call, encoded, joined


@pytest.fixture(scope="module")
def context_model(demo, tmp_path_factory):
    return train(demo / "stats.h5", tmp_path_factory.mktemp("context") / "model", target="demo-c", context=True)


@pytest.fixture
def meeting(spoken, tmp_path):
    """A mono recording, and a transcript without speakers."""
    samples, spans = joined(spoken[:3])
    soundfile.write(tmp_path / "meeting.wav", samples, SAMPLE_RATE)
    sentences = [{"start": start, "end": end, "text": f"<b>{index}</b>"} for index, (start, end) in enumerate(spans)]
    (tmp_path / "meeting.json").write_text(json.dumps({"segments": sentences}))
    return tmp_path / "meeting.wav", tmp_path / "meeting.json"


def test_a_segment_depends_only_on_its_own_speaker(context_model, spoken):
    recogniser = sertool.load(context_model)
    first, second = (recogniser.predict(call([*spoken[:3], last])[0], SAMPLE_RATE) for last in spoken[3:5])
    assert [segment["speaker"] for segment in first["segments"]] == ["SPEAKER_00", "SPEAKER_01"] * 2
    same = [
        one["scores"] == pytest.approx(other["scores"], abs=0.01)
        for one, other in zip(first["segments"], second["segments"], strict=True)
    ]
    assert same == [True, False, True, False] and first["run"]["context"]


def test_a_stream_uses_what_has_come_so_far(context_model, spoken):
    recogniser = sertool.load(context_model, num_speakers=1)
    data = [encoded(joined(clips)[0], "wav", "pcm_s16le") for clips in (spoken[:3], spoken[:2], [spoken[4], spoken[1]])]
    longer, shorter, other_start = ([row["scores"] for row in recogniser.stream(io.BytesIO(one))] for one in data)
    assert longer[1] == pytest.approx(shorter[1], abs=1e-4) and other_start[1] != pytest.approx(shorter[1], abs=1e-3)


def test_a_transcript_gives_the_segments_and_diarization_their_speakers(demo, meeting):
    (row,) = predict(demo / "model.safetensors", meeting[0], segments=meeting[1])
    assert [segment["text"] for segment in row["segments"]] == ["<b>0</b>", "<b>1</b>", "<b>2</b>"]
    assert all(segment["prediction"] and segment["speaker"].startswith("SPEAKER_") for segment in row["segments"])


def test_update_scores_again_when_the_transcript_changes(demo, meeting, tmp_path):
    for text in ("first", "second"):
        meeting[1].write_text(json.dumps({"segments": [{"start": 1, "end": 2, "text": text}]}))
        PredictJob(demo / "model.safetensors", segments=meeting[1]).write(
            [meeting[0]], tmp_path / "out.jsonl", update=True
        )
    assert json.loads((tmp_path / "out.jsonl").read_text())["segments"][0]["text"] == "second"


@pytest.mark.parametrize("suffix", [".rttm", ".vtt"])
def test_written_segments_read_back_with_the_same_times_and_speakers(demo, meeting, tmp_path, suffix):
    model, output = demo / "model.safetensors", tmp_path / f"out{suffix}"
    for _ in range(2):
        PredictJob(model).write([meeting[0]], output)
    expected, actual = (next(predict(model, meeting[0], segments=source))["segments"] for source in (None, output))
    assert [(one["id"], one["speaker"]) for one in actual] == [(one["id"], one["speaker"]) for one in expected]


def test_fetch_gives_diarized_speakers_that_differ_between_recordings(spoken, tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", call(spoken[:4])[0], SAMPLE_RATE)
    speakers = {clip.speaker for clip in fetch("mine", tmp_path, utterances=True)}
    assert speakers == {f"{name}/SPEAKER_0{index}" for name in "ab" for index in (0, 1)}


@pytest.mark.parametrize(("count", "is_pooled"), [(3, True), (4, False)])
def test_a_speaker_with_few_utterances_has_the_whole_channel_as_context(context_model, demo, count, is_pooled):
    scorer, embeddings = sertool.load(context_model).scorer, read_stores(demo / "stats.h5").features[160::8]

    def score_segments(speakers):
        segments = [
            EmbeddedSegment(index, index + 1, None, False, embeddings[index], speaker)
            for index, speaker in enumerate(speakers)
        ]
        (row,) = scorer.score_recordings([EmbeddedRecording(Clip("call", "call"), segments)])
        return [segment["scores"] for segment in row["segments"]]

    actual = score_segments("a" * 6 + "b" * count)
    assert actual[:6] == score_segments("a" * 6)
    assert (actual[6:] == score_segments("a" * (6 + count))[6:]) == is_pooled
