"""Accuracy on real corpora, with the default encoder. Needs SERTOOL_TEST_DATA, and Whisper-base cached or the hub."""

import pytest
import soundfile
import soxr

import sertool
from sertool.audio.files import AudioError
from sertool.audio.recording import load_audio
from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.formats.jsonlines import write_rows
from sertool.steps.featurize import featurize
from sertool.steps.fetch import fetch
from sertool.steps.report import scores
from sertool.steps.sweep import sweep
from tests.recordings import call


@pytest.fixture(scope="module")
def store(real_data, tmp_path_factory):
    clips = fetch(["emodb", "ravdess", "emovo", "cremad", "tess"], real_data / "corpora")
    return featurize(
        [clip for clip in clips if clip.emotion in THESIS_EMOTIONS], tmp_path_factory.mktemp("real") / "all.h5"
    )


@pytest.mark.slow  # its store takes minutes to compute
@pytest.mark.parametrize(
    ("method", "protocol", "only", "floor"),
    [
        ("erm", "corpus", [], 60),
        ("erm", "thesis", ["SC1"], 50),
        ("selftrain", "corpus", [], 76),
        ("selftrain", "thesis", ["SC1"], 70),
    ],
)
def test_unseen_corpora_are_recognised(store, tmp_path, method, protocol, only, floor):
    write_rows(sweep([store], protocol, [method], only=only, classes=THESIS_EMOTIONS), tmp_path / "rows")
    assert scores([tmp_path / "rows"])["uar"] >= floor


def test_the_built_in_model_hears_who_is_angry_on_a_call(real_data, tmp_path):
    """It trained on these clips, so this checks the way from a telephone file to the answer, and not accuracy."""
    clips = {clip.id[6:]: clip for clip in fetch(["emodb"], real_data / "corpora")}
    samples, _ = call([clips[name] for name in ("08a01Na", "03a01Nc", "08a02Na", "03a01Wa")])
    soundfile.write(tmp_path / "call.wav", soxr.resample(samples, 16000, 8000), 8000, "ULAW")
    segments = sertool.load().predict(tmp_path / "call.wav")["segments"]
    answers = [(segment["channel"], segment["prediction"]) for segment in segments]
    assert answers == [(1, "neutral"), (2, "neutral"), (1, "neutral"), (2, "anger")]
    assert segments[3]["ratings"]["arousal"] > segments[1]["ratings"]["arousal"] + 1


def test_the_corporas_odd_files(real_data):
    quirks = real_data / "corpora" / "quirks"
    for name in ("03-01-02-01-01-02-01.wav", "OAF_food_fear.wav", "1040_ITH_SAD_X.wav"):
        assert 1 < len(load_audio(str(quirks / name)).samples) / 16000 < 5
    for name, cause in (("1076_MTI_SAD_XX.wav", "silent"), ("s05 (3).wav", "unreadable")):
        with pytest.raises(AudioError, match=cause):
            load_audio(str(quirks / name))
