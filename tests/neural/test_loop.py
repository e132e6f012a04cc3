from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from sertool.errors import SertoolError
from sertool.methods.recipe import make_recipe
from sertool.neural import loop
from sertool.neural.batches import Examples, Sampler, joining_steps
from sertool.neural.inference import logits_and_embeddings
from sertool.neural.loop import Training, rate_share
from sertool.neural.spectrograms import audible, crop

CPU = torch.device("cpu")


def toy(corpora=2, count=240, flipped=False, seed=0):
    """Eleven weak but honest features, and a shortcut that is strong in the sources and flips in the target."""
    random = np.random.default_rng(seed)
    labels, corpus = np.arange(count) % 2, np.arange(count) * corpora // count
    inputs = random.normal(size=(count, 12)) + 0.5 * (2 * labels[:, None] - 1)
    inputs[:, 0] = (2 * labels - 1) * (-1 if flipped else 1) + 0.3 * random.normal(size=count)
    return Examples(inputs.astype("f"), labels, corpus, np.arange(count) // 20)


def training(method="erm", examples=None, backbone="mlp", seed=0, **changes):
    examples = examples or toy()
    recipe = make_recipe(
        method, {"steps": 40} | changes, holds="vectors" if examples.inputs.ndim == 2 else "logmel", backbone=backbone
    )
    return Training(backbone, recipe.settings, examples, 2, seed, CPU)


def accuracy(network, examples):
    return (logits_and_embeddings(network, examples.inputs)[0].argmax(1) == examples.labels).mean()


def spectrograms():
    """With fewer bins ResNet's last stage is two wide, where oneDNN's bfloat16 convolution gives NaN on AMX."""
    random = np.random.default_rng(0)
    inputs = np.fromiter((random.normal(size=(100 + 9 * row, 64)).astype("f") for row in range(12)), object)
    return Examples(inputs, np.arange(12) % 2, np.arange(12) // 6, np.arange(12) // 2)


class Killed(Exception):
    pass


class KilledAfter:
    def __init__(self, saves):
        self.saves, self.arrays = saves, None

    def load(self):
        return self.arrays

    def save(self, arrays):
        self.arrays, self.saves = {name: np.array(array, order="C") for name, array in arrays.items()}, self.saves - 1
        if self.saves == 0:
            raise Killed


def test_the_linear_default_finds_scikit_learns_ridge():
    examples = toy()
    standard = (examples.inputs - examples.inputs.mean(0)) / examples.inputs.std(0)
    expected = Ridge(alpha=30 * 12).fit(standard, np.eye(2)[examples.labels] - 0.5).predict(standard)
    network = training(backbone="linear", steps=300, ridge=30).run()
    np.testing.assert_allclose(logits_and_embeddings(network, examples.inputs)[0], expected, atol=0.02)


def test_what_each_method_does_about_a_shortcut_that_flips():
    """Only RSC sets out to mute a feature that works in every source. MLDG and SelfReg have no reason to."""
    scores = {}
    for method in ("erm", "mldg", "selfreg", "rsc"):
        changes = {"batch_share": 1, "feature_share": 1 / 12} if method == "rsc" else {}
        network = training(method, backbone="linear", steps=300, **changes).run()
        assert accuracy(network, toy(seed=1)) > 0.9
        scores[method] = accuracy(network, toy(flipped=True, seed=1))
    assert (
        scores["erm"] < 0.2
        and abs(scores["mldg"] - scores["erm"]) < 0.1
        and abs(scores["selfreg"] - scores["erm"]) < 0.1
    )
    assert scores["rsc"] > scores["erm"] + 0.2


@pytest.mark.parametrize("changes", [{}, {"order": "second"}, {"split": "speaker"}, {"split": "pooled"}])
def test_mldg_learns_from_exactly_two_sources(changes):
    assert accuracy(training("mldg", **changes).run(), toy(seed=1)) > 0.95


def test_with_one_source_mldgs_domains_are_disjoint_speakers():
    examples = toy(corpora=1)
    examples.inputs[:, 0] = examples.speakers
    batch = Sampler(examples, "auto", CPU).draw(90, 1, np.random.default_rng(0))
    groups = [set(part.tolist()) for part in batch.inputs[:, 0].chunk(batch.domains)]
    assert len(groups) == 3 and sum(map(len, groups)) == len(set.union(*groups))
    with pytest.raises(SertoolError, match="split=speaker"):
        Sampler(examples, "corpus", CPU)
    with pytest.raises(SertoolError, match="split=pooled"):
        Sampler(replace(examples, speakers=0 * examples.speakers), "auto", CPU)


def test_batches_balance_corpora_and_classes():
    corpora, labels = (np.arange(1000) < 100).astype(int), (np.arange(1000) % 10 == 0).astype(int)
    examples = Examples(corpora[:, None].astype("f"), labels, corpora, corpora)
    batch = Sampler(examples, None, CPU).draw(4000, 2, np.random.default_rng(0))
    assert batch.inputs.mean() == 0.5 and batch.host_labels.mean() == pytest.approx(0.5, abs=0.03)


def test_idcl_brings_sources_in_as_its_authors_do():
    assert joining_steps(3, 30) == [0, 5, 10] and joining_steps(1, 30) == [0]
    run = training(idcl=True, examples=replace(toy(), inputs=toy().corpora[:, None].astype("f")))
    assert run.joining == [0, 13] and not run.sampler.draw(64, 1, np.random.default_rng(0)).inputs.any()
    run.state.curve = {"step": [10, 20, 30], "validation_uar": [99, 70, 60]}
    assert run._checks_since_best() == 1


def test_crops_cover_a_long_clip_and_repeat_a_short_one():
    frames = np.arange(200)[:, None]
    assert crop(frames, 0)[0] == 0 and crop(frames, 0.9999)[-1] == 199
    assert crop(frames[:100], 0.5).ravel().tolist() == [*range(100), *range(26)]


def test_a_network_is_shown_neither_gain_nor_tilt_nor_silent_ends():
    speech = np.random.default_rng(0).uniform(-6, 0, size=(100, 128))
    elsewhere = np.pad(speech, ((30, 30), (0, 0)), constant_values=-20) + np.linspace(3, 1, 128)
    np.testing.assert_allclose(audible(elsewhere, 20)[2:-2], audible(speech, 20), atol=1e-4)
    assert np.exp(audible(speech, 20)).min() == pytest.approx(0.01)


@pytest.mark.parametrize("train_cdpl", [True, False])
def test_the_cdpl_trains_unless_frozen(train_cdpl):
    run = training("selfreg", steps=2, train_cdpl=train_cdpl)
    before = run.method.cdpl[0].weight.clone()
    run.run()
    assert torch.equal(run.method.cdpl[0].weight, before) != train_cdpl


def test_the_schedule_is_cosine_decay():
    settings = make_recipe("erm", {"warmup": 0, "final_rate": 0.05}).settings
    assert [rate_share(settings, progress) for progress in (0, 0.5, 1)] == pytest.approx([1, 0.525, 0.05])


def test_early_stopping_keeps_the_best_checkpoint():
    validation = toy(flipped=True, seed=1)
    run = training(steps=400, patience=2)
    network = run.run(validation)
    assert run.state.step < 400
    assert 100 * accuracy(network, validation) == pytest.approx(max(run.state.curve["validation_uar"]), abs=0.01)


def test_swa_is_the_mean_of_the_last_fifth():
    run, plain, snapshots = training(steps=20, swa=True), training(steps=20, swa=True), []
    for step in range(20):
        plain.take_step(step)
        snapshots.append(plain.network.head.weight.detach().clone())
    torch.testing.assert_close(run.run().head.weight, torch.stack(snapshots[16:]).mean(0))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "selfreg", "optimizer": "adagrad"},
        {"method": "rsc", "optimizer": "sgd", "swa": True},
        {"method": "mldg", "backbone": "resnet18", "examples": spectrograms(), "steps": 4, "batch": 4},
    ],
)
def test_a_resumed_run_ends_with_the_same_weights(options):
    options, validation = options | {"checkpoint_seconds": 0}, options.get("examples") or toy(seed=1)
    checkpoints = KilledAfter(2 if "steps" in options else 18)
    with pytest.raises(Killed):
        training(**options).run(validation, checkpoints)
    resumed, unbroken = training(**options), training(**options)
    resumed.run(validation, checkpoints)
    unbroken.run(validation)
    assert checkpoints.saves == -2
    torch.testing.assert_close(resumed.state.trained.state_dict(), unbroken.state.trained.state_dict(), rtol=0, atol=0)


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(SertoolError, match="stopped being finite"):
        training(optimizer="sgd", rate=1e9).run()


def test_the_batch_shrinks_when_memory_runs_out(monkeypatch):
    run = training()
    forward = run.method.forward

    def short_of_memory(network, batch):
        if len(batch.labels) > 40:
            raise torch.OutOfMemoryError
        return forward(network, batch)

    monkeypatch.setattr(run.method, "forward", short_of_memory)
    assert accuracy(run.run(), toy(seed=1)) > 0.95 and run.batch_size == 32


@pytest.mark.parametrize("backbone", ["linear", "mlp", "resnet18"])
@pytest.mark.parametrize(
    ("method", "changes"),
    [("erm", {"loss": "focal"}), ("mldg", {}), ("mldg", {"order": "second"}), ("selfreg", {}), ("rsc", {})],
)
def test_a_step_stays_on_its_device_and_never_waits_for_it(monkeypatch, backbone, method, changes):
    """A tensor on torch's meta device has no values to read back, and refuses to mix with one on the CPU."""
    # That device has no autocast and no fused optimisers.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(loop, "_make_optimizer", lambda _, trained, *__: torch.optim.SGD(trained.parameters()))
    examples = spectrograms() if backbone == "resnet18" else toy()
    changes = changes | {"batch": 8, "precision": "float32"}
    settings = make_recipe(
        method, changes, holds="logmel" if backbone == "resnet18" else "vectors", backbone=backbone
    ).settings
    run = Training(backbone, settings, examples, 2, 0, torch.device("meta"))
    assert all(run.take_step(step).is_meta for step in range(3)) and run.network.head.weight.grad.is_meta
