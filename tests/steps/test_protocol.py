"""The protocol cannot leak."""

from dataclasses import fields, replace

import numpy as np
import pytest

from sertool.errors import SertoolError, UsageError
from sertool.methods.catalogue import METHODS
from sertool.models.serialization import read_model
from sertool.scoring.splits import numbered, source_folds, validation_clips, validation_speakers
from sertool.steps.evaluate import evaluate
from sertool.steps.predict import predict
from sertool.steps.train import pretrain, train
from sertool.training.data import Unlabelled, build_sample_groups
from tests.planted import accuracy, planted_store, save, scores_of

STORE = planted_store()
NEURAL = [name for name, method in METHODS.items() if method.family == "neural"]


def run(folder, store, method="erm", **options):
    path = save(store, folder / "store.h5")
    options = {"target": "c", "settings": {"steps": 40} if method in NEURAL else {}} | options
    return evaluate(train([path], folder / "model", method, **options), [path])


def with_copies(store):
    copies = [replace(clip, id=clip.id + "~1", parent=clip.id) for clip in store.clips]
    return store.joined(replace(store, clips=copies, hashes=[audio[::-1] for audio in store.hashes]))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_is_blind_to_row_order_and_target_labels(tmp_path, method):
    rows = run(tmp_path, STORE, method)
    model = (tmp_path / "model").read_bytes()
    assert accuracy(rows) > 0.6 and {row["corpus"] for row in rows} == {"c"}
    assert rows[0]["run"]["used_target_audio"] == METHODS[method].reads_target
    random = np.random.default_rng(0)
    wrong = [str(random.choice(["anger", "calm", "fear"])) for _ in STORE.clips]
    clips = [
        replace(clip, emotion=new) if clip.corpus == "c" else clip for clip, new in zip(STORE.clips, wrong, strict=True)
    ]
    scrambled = replace(STORE, clips=clips).take(random.permutation(len(clips)))
    assert scores_of(run(tmp_path, scrambled, method)) == scores_of(rows)
    assert (tmp_path / "model").read_bytes() == model


def test_a_target_has_no_field_for_labels():
    assert [entry.name for entry in fields(Unlabelled)] == ["features", "speaker_ids"]


@pytest.mark.parametrize("method", [*NEURAL, "svm"])
def test_generalisation_never_reads_the_target(tmp_path, method):
    run(tmp_path, STORE, method)
    model = (tmp_path / "model").read_bytes()
    run(tmp_path, STORE.where(lambda clip: clip.corpus != "c" or clip.speaker == "0"), method)
    assert (tmp_path / "model").read_bytes() == model


@pytest.mark.parametrize(("method", "normalize"), [("erm", None), ("selftrain", None), ("utcl", "speaker")])
def test_a_clips_scores_depend_on_that_clip_alone(tmp_path, method, normalize):
    rows = run(tmp_path, STORE, method, normalize=normalize)
    (alone,) = evaluate(tmp_path / "model", [save(STORE.take([-1]), tmp_path / "one.h5")])
    assert alone["scores"] == pytest.approx(rows[-1]["scores"], abs=2e-6)


def test_seeds_differ(tmp_path):
    assert scores_of(run(tmp_path, STORE)) != scores_of(run(tmp_path, STORE, seed=1))


def test_eval_leaves_out_seen_speakers_seen_audio_and_copies(tmp_path):
    store = with_copies(replace(STORE, hashes=[*STORE.hashes[:-1], STORE.hashes[0]]))
    rows = run(tmp_path, store)
    assert [row["id"] for row in rows] == [clip.id for clip in STORE.clips[160:-1]]
    assert rows[0]["run"]["left_out"] == 161 and rows[0]["run"]["augmented"]
    everything = evaluate(tmp_path / "model", [tmp_path / "store.h5"], include_seen=True)
    assert len(everything) == 240 and everything[0]["run"]["include_seen"]
    with pytest.raises(SertoolError, match="--include-seen"):
        run(tmp_path, STORE, target=None)


def test_a_source_that_lacks_a_class_does_not_remove_it(tmp_path):
    store = STORE.where(lambda clip: (clip.corpus, clip.emotion) != ("a", "fear"))
    rows = run(tmp_path, store)
    assert len(rows) == 80 and "fear" in rows[0]["scores"]
    assert list(run(tmp_path, store, classes=["Sad", "fear"])[0]["scores"]) == ["fear", "sadness"]
    with pytest.raises(UsageError, match="did you mean 'anger'"):
        run(tmp_path, store, classes=["angre", "fear"])


def test_a_mistyped_target_is_not_trained_on(tmp_path):
    with pytest.raises(UsageError, match="did you mean 'c'"):
        run(tmp_path, STORE, target="C")


def test_held_out_clips_share_no_speaker_audio_or_parent_with_training():
    store = with_copies(replace(STORE, hashes=STORE.hashes[:20] * 2 + STORE.hashes[40:]))
    store = store.where(lambda clip: clip.corpus != "c" or clip.speaker in "01")
    labels, origins = numbered([clip.emotion for clip in store.clips]), build_sample_groups(store, store.corpora)
    splits = [origins.split(validation_speakers(origins, labels, 0.25, seed)) for seed in range(8)]
    assert all(store.take(judged).corpora in (["a", "b"], ["b"]) for _, judged in splits)  # c has two speakers
    for rest, judged in splits + source_folds(origins, labels):
        training, test = store.take(rest), store.take(judged)
        assert not {clip.speaker_id for clip in training.clips} & {clip.speaker_id for clip in test.clips}
        assert not set(training.hashes) & set(test.hashes) and not any(clip.parent for clip in test.clips)
    training, test = map(store.take, origins.split(validation_clips(origins, 0.15, 0)))
    assert test.clips and not {clip.parent for clip in training.clips} & {clip.id for clip in test.clips}
    assert {clip.speaker_id for clip in test.clips} == {clip.speaker_id for clip in training.clips}


def test_stores_with_other_settings_or_clashing_ids_are_refused(demo, tmp_path):
    with pytest.raises(SertoolError, match="kind=stats against kind=logmel"):
        train([demo / "stats.h5", demo / "logmel.h5"], tmp_path / "model")
    with pytest.raises(SertoolError, match="kind=stats against kind=logmel"):
        evaluate(demo / "model.safetensors", [demo / "logmel.h5"])
    with pytest.raises(SertoolError, match="whisper, is10 or stats"):
        train([demo / "logmel.h5"], tmp_path / "model", "utcl", target="demo-c")
    other = save(replace(STORE, hashes=STORE.hashes[::-1]), tmp_path / "other.h5")
    with pytest.raises(SertoolError, match="names different audio"):
        train([save(STORE, tmp_path / "store.h5"), other], tmp_path / "model")


def test_a_backbones_speakers_count_as_seen(demo, demo_clips, tmp_path):
    from sertool.steps.featurize import featurize

    heard = [clip for clip in demo_clips[::4] if clip.speaker_id in ("demo-c/f1", "demo-c/m1")]
    quick = {"steps": 2, "batch": 8}
    backbone = pretrain(
        [featurize(heard, tmp_path / "voices.h5", "logmel")], tmp_path / "backbone", init="random", settings=quick
    )
    options = {"target": "demo-c", "init": str(backbone), "settings": quick | {"rate": 1e-9}}
    model = train([demo / "logmel.h5"], tmp_path / "model", **options)
    rows = evaluate(model, [demo / "logmel.h5"])
    assert {row["speaker"] for row in rows} == {"f2", "m2"} and rows[0]["run"]["used_target_audio"]
    assert next(predict(model, demo_clips[-1:]))["run"]["used_target_audio"]
    first_layers = (read_model(path, None).classifier.state_dict["trunk.conv1.weight"] for path in (model, backbone))
    np.testing.assert_allclose(*first_layers, atol=1e-6)
    with pytest.raises(SertoolError, match="is a backbone, not a model"):
        evaluate(backbone, [demo / "logmel.h5"])


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("mldg", {"settings": {"order": "second"}}),
        ("mldg", {"preset": "thesis"}),
        ("selfreg", {"preset": "thesis", "settings": {"mix": "cutmix", "loss": "focal"}}),
        ("rsc", {"backbone": "resnet50"}),
        ("erm", {"normalize": "speaker"}),
    ],
)
def test_resnets_train_and_score_whole_clips(demo, tmp_path, method, options):
    options = options | {"settings": options.get("settings", {}) | {"steps": 2, "batch": 6}}
    model = train([demo / "logmel.h5"], tmp_path / "model", method, target="demo-c", init="random", **options)
    rows = evaluate(model, [demo / "logmel.h5"])
    assert len(rows) == 20 and all(sum(row["scores"].values()) == pytest.approx(1, abs=1e-4) for row in rows)
    assert np.abs(read_model(model).classifier.state_dict["head.weight"]).max() > 0
