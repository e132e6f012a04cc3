import json

import onnx
import pytest
import soundfile

import sertool
from sertool.audio.recording import load_audio
from sertool.onnx_session import create_session
from sertool.steps.adapt import adapt
from sertool.steps.export import export
from sertool.steps.train import train
from tests.light_install import run_light
from tests.recordings import call

MODEL_BUILDERS = {
    "default": lambda directory, clips, output: directory / "model.safetensors",
    "mlp": lambda directory, clips, output: train(
        directory / "store.h5", output, backbone="mlp", settings={"steps": 20}
    ),
    "selftrain": lambda directory, clips, output: train(directory / "store.h5", output, "selftrain", target="demo-c"),
    "adapted": lambda directory, clips, output: adapt(directory / "model.safetensors", clips[160::3], output),
}


@pytest.fixture(scope="module")
def exported(whisper_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    model = train(whisper_model / "store.h5", directory / "model.safetensors", target="demo-c", context=True)
    return model, export(model, directory / "model.onnx", classes=["anger", "fear", "sadness"])


@pytest.mark.parametrize(("kind", "int8"), [*((kind, False) for kind in MODEL_BUILDERS), ("default", True)])
def test_the_graph_gives_predicts_answers(whisper_model, demo_clips, spoken, tmp_path, kind, int8):
    model = MODEL_BUILDERS[kind](whisper_model, demo_clips, tmp_path / "model")
    session = create_session(path := export(model, tmp_path / "model.onnx", int8=int8), thread_count=1)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    recogniser, onnx_recogniser = sertool.load(model, precision="float32"), sertool.load(path)
    tolerance = 0.05 if int8 else 2e-4
    for clip in spoken[:3]:
        scores, ratings = session.run(None, {"audio": load_audio(clip.path).samples})
        row = recogniser.predict(clip.path)
        assert dict(zip(classes, scores, strict=True)) == pytest.approx(row["scores"], abs=tolerance)
        assert ratings[0] / 4 == pytest.approx(row["ratings"]["arousal"] / 4, abs=tolerance)  # on a scale from 1 to 5
        assert onnx_recogniser.predict(clip.path)["scores"] == pytest.approx(row["scores"], abs=tolerance)
    onnx.checker.check_model(path)


def test_the_light_install_predicts_reports_and_labels(exported, spoken, tmp_path):
    model, graph = exported
    soundfile.write(recording := tmp_path / "call.wav", call(spoken[:6])[0], 16000)
    run_light("predict", "-m", graph, recording, "-o", rows := tmp_path / "rows.jsonl")
    expected = sertool.load(model, classes=["anger", "fear", "sadness"]).predict(recording)
    row = json.loads(rows.read_text())
    assert len(row["segments"]) > 1 and row["run"]["context"]
    assert (row["segments"], row["run"]) == (expected["segments"], expected["run"])
    run_light("report", rows, "-o", tmp_path / "report.html")
    run_light("label", rows, "-o", tmp_path / "label.html")
    assert "call.wav" in run_light("report", rows).stdout


def test_the_light_install_says_what_else_to_install(exported, demo, spoken, tmp_path):
    for arguments, advice in (
        (["predict", "-m", exported[0], spoken[0].path], "give -m a file from `sertool export`"),
        (["train", demo / "stats.h5", "--method", "rsc", "-o", tmp_path / "model"], "run `pip install .`"),
    ):
        (line,) = run_light(*arguments, status=1, env={"SERTOOL_CACHE": str(tmp_path)}).stderr.splitlines()
        assert advice in line


def test_an_export_names_no_speaker_or_source_path_and_still_knows_them(exported, demo_clips, tmp_path):
    content, seen = exported[1].read_bytes(), demo_clips[1]  # of a training speaker, but not a training clip
    assert seen.speaker_id.encode() not in content and b"whisper_layers.py" not in content
    assert sertool.load(exported[1]).scorer.is_in_training_set(seen, "")
    assert sertool.load(export(exported[1], tmp_path / "again.onnx")).scorer.is_in_training_set(seen, "")


def test_bad_onnx_files_and_options_get_one_line(exported, tmp_path):
    (truncated := tmp_path / "truncated.onnx").write_bytes(exported[1].read_bytes()[:100_000])
    graph = onnx.load(exported[1])
    graph.ClearField("metadata_props")
    onnx.save(graph, old := tmp_path / "old.onnx")
    for path, options, message in (
        (truncated, {}, "truncated.onnx: damaged"),
        (old, {}, "old.onnx: .* export it again"),
        (exported[1], {"precision": "float32"}, "omit .*--precision"),
    ):
        with pytest.raises(sertool.SertoolError, match=message):
            sertool.load(path, **options)


def test_other_models_say_why_not(demo, whisper_model, tmp_path):
    svm = train(whisper_model / "store.h5", tmp_path / "svm", "svm")
    for model, cause in ((demo / "model.safetensors", "features are stats"), (svm, "svm models cannot")):
        with pytest.raises(sertool.SertoolError, match=cause):
            export(model, tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
