"""What can be checked of the CUDA path with no GPU."""

import sys

import pytest
import torch

from sertool import device
from sertool.cli import main
from sertool.errors import SertoolError
from sertool.experiments.trials import Trial
from sertool.methods.recipe import make_recipe
from sertool.neural import ranks
from tests.planted import planted_store


@pytest.fixture
def card(monkeypatch):
    def plug_in(capability, builds):
        answers = {"is_available": True, "device_count": 1, "get_device_name": "card", "set_device": None}
        for name, value in (answers | {"get_device_capability": capability, "get_arch_list": builds.split()}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)

    return plug_in


@pytest.mark.parametrize(
    ("capability", "builds", "kind"),
    [
        ((6, 1), "sm_75 sm_80 sm_120 compute_120", "cpu"),
        ((8, 9), "sm_75 sm_86 sm_90a", "cuda"),
        ((12, 0), "sm_80 sm_90", "cpu"),
        ((12, 0), "sm_80 compute_90", "cuda"),
        ((9, 4), "gfx942", "cuda"),
    ],
)
def test_auto_takes_a_card_only_if_torch_has_kernels_for_it(card, capability, builds, kind):
    card(capability, builds)
    assert device.choose_device().type == kind


def test_a_rank_without_a_card_is_refused(card, monkeypatch):
    card((9, 0), "sm_90")
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SertoolError, match="lower --nproc-per-node"), ranks.joined(device.choose_device()):
        pass


def test_training_on_cuda_asks_for_deterministic_kernels_and_then_stops_asking(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with device.use_deterministic_algorithms(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()


def test_running_out_of_memory_anywhere_is_one_line(monkeypatch, capsys):
    def command(**_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(main, "build_app", lambda _: command)
    monkeypatch.setattr(sys, "argv", ["sertool", "train"])
    assert main._run() == 1 and capsys.readouterr().err.startswith("sertool: error: out of memory on the GPU")


def test_a_kept_run_belongs_to_its_device_and_precision(card, monkeypatch):
    card((9, 0), "sm_90")
    store, keys = planted_store(), set()
    trial = Trial(make_recipe("rsc"), store, (), "c", store, store, 0)
    for name, dtype in (("cpu", torch.float32), ("cpu", torch.bfloat16), ("cuda", torch.bfloat16)):
        monkeypatch.setattr(device, "choose_dtype", lambda *_, dtype=dtype: dtype)
        keys.add(trial.key(name))
    assert len(keys) == 3


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
def test_each_rank_chooses_its_own_gpu(card, monkeypatch, name):
    card((9, 0), "sm_90")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for variable, value in {"WORLD_SIZE": "4", "RANK": "3", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(variable, value)
    assert device.choose_device(name) == torch.device("cuda:1")
    assert device.choose_device("cpu") == torch.device("cpu")


def test_bfloat16_support_is_checked_on_the_chosen_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: [(7, 5), (9, 0)][gpu.index])
    assert [device.choose_dtype(torch.device("cuda", index)) for index in (0, 1)] == [torch.float32, torch.bfloat16]
