"""Files that 0.1.0 and 0.2.0 wrote, from synthetic data. They must open in every release: never make them again."""

import io
from pathlib import Path

import pytest

import sertool
from sertool.formats.jsonlines import read_rows
from sertool.formats.manifest import read_manifests
from sertool.formats.store import read_stores
from sertool.steps.evaluate import evaluate
from sertool.steps.report import scores
from tests.formats.seeded_whisper import write_seeded_whisper

FILES = Path(__file__).parent / "version-1"


def test_the_manifest_store_and_predictions_open():
    assert read_stores([FILES / "store.h5"]).clips == read_manifests([FILES / "manifest.jsonl"])
    assert [result["clips"]["scored"] for result in scores([FILES / "predictions.jsonl"])["results"]] == [10] * 3


@pytest.mark.parametrize("method", ["erm", "selftrain", "utcl"])
def test_a_model_gives_the_scores_that_it_gave(method):
    stored = [row for _, _, row in read_rows([FILES / "predictions.jsonl"]) if row["run"]["method"] == method]
    for row, old in zip(evaluate(FILES / f"{method}.safetensors", [FILES / "store.h5"]), stored, strict=True):
        assert row["scores"] == pytest.approx(old["scores"], abs=1e-4)


FILES_0_2 = Path(__file__).parent / "version-0.2.0"
FROZEN_CASES = [row for _, _, row in read_rows([FILES_0_2 / "rows.jsonl"])]


def assert_contains(actual, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    return write_seeded_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.mark.parametrize("frozen", FROZEN_CASES, ids=lambda frozen: f"{frozen['model']}-{frozen['case']}")
def test_a_model_of_0_2_0_gives_its_frozen_rows(frozen, encoder_directory):
    call = FILES_0_2 / "call.flac"
    recogniser = sertool.load(
        FILES_0_2 / f"{frozen['model']}.safetensors", encoders=[encoder_directory], precision="float32"
    )
    cases = {
        "clip": lambda: [recogniser.predict(FILES_0_2 / "clip.flac")],
        "call": lambda: [recogniser.predict(call)],
        "windows": lambda: recogniser.predict_many([call], window=3, hop=2),
        "stream": lambda: recogniser.stream(io.BytesIO(call.read_bytes())),
    }
    assert_contains(list(cases[frozen["case"]]()), frozen["rows"])
