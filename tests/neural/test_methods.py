"""Each method's mathematics, against finite differences and exact identities."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from sertool.methods.neural_settings import LoopSettings, MldgSettings, RscSettings, SelfregSettings
from sertool.neural.batches import Batch
from sertool.neural.erm import Erm
from sertool.neural.mldg import Mldg
from sertool.neural.network import Network
from sertool.neural.rsc import Rsc
from sertool.neural.selfreg import Selfreg, shuffle_within_classes

LABELS = np.arange(24) % 3


@pytest.fixture
def network():
    """Tiny, in float64, with BatchNorm and a feature map that is not square."""
    torch.manual_seed(0)
    network = Network("mlp", 5, 3)
    network.trunk, network.head = nn.Sequential(nn.Conv2d(1, 9, 3), nn.BatchNorm2d(9), nn.Tanh()), nn.Linear(9, 3)
    return network.double()


def batch():
    inputs = torch.from_numpy(np.random.default_rng(1).normal(size=(24, 4, 5)))
    return Batch(inputs, torch.from_numpy(LABELS), 3, LABELS, np.random.default_rng(2))


def gradient(method, network):
    network.zero_grad()
    method(network, batch()).backward()
    return torch.cat([weight.grad.flatten() for weight in network.parameters()])


def plain_loss(network, rows):
    return functional.cross_entropy(network(batch().inputs[rows]), batch().labels[rows])


def mldg_objective(network, weights, alpha, beta):
    """F + βG, by stepping a copy of the network."""
    network = copy.deepcopy(network)
    nn.utils.vector_to_parameters(weights.clone(), network.parameters())
    network.zero_grad()
    (train_loss := plain_loss(network, slice(16))).backward()
    torch.optim.SGD(network.parameters(), alpha).step()
    return (train_loss + beta * plain_loss(network, slice(16, 24))).item()


def test_second_order_mldg_matches_finite_differences_and_first_order_does_not(network):
    weights = nn.utils.parameters_to_vector(network.parameters()).detach()
    direction = torch.randn_like(weights)
    ahead, behind = (mldg_objective(network, weights + step * direction, 0.5, 0.7) for step in (1e-6, -1e-6))
    slopes = {
        order: float(gradient(Mldg(MldgSettings(alpha=0.5, beta=0.7, order=order), network), network) @ direction)
        for order in ("first", "second")
    }
    assert slopes["second"] == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)
    assert slopes["first"] != pytest.approx(slopes["second"], rel=1e-2)


@pytest.mark.parametrize(("inner", "alpha"), [("sgd", 0), ("sgd", 0.3), ("adam", 0.02)])
def test_first_order_mldg_adds_the_gradient_after_a_real_optimisers_step(network, inner, alpha):
    stepped = copy.deepcopy(network)
    plain_loss(stepped, slice(16)).backward()
    {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[inner](stepped.parameters(), alpha).step()
    (0.7 * plain_loss(stepped, slice(16, 24))).backward()
    expected = torch.cat([weight.grad.flatten() for weight in stepped.parameters()])
    method = Mldg(MldgSettings(alpha=alpha, beta=0.7, inner=inner), network)
    torch.testing.assert_close(gradient(method, network), expected)


@pytest.mark.parametrize("order", ["first", "second"])
def test_mldg_moves_the_running_statistics_once(network, order):
    once = copy.deepcopy(network)
    plain_loss(once, slice(16))
    gradient(Mldg(MldgSettings(order=order), network), network)
    torch.testing.assert_close(dict(network.named_buffers()), dict(once.named_buffers()))


def test_selfreg_partners_are_a_permutation_within_each_class():
    labels = np.random.default_rng(0).integers(5, size=50)
    partners = shuffle_within_classes(labels, np.random.default_rng(0))
    assert (labels[partners] == labels).all() and sorted(partners) == list(range(50))
    assert (partners != np.arange(50)).mean() > 0.5


@pytest.mark.parametrize("combine", ["weighted", "sum"])
def test_selfreg_is_the_published_loss(network, combine):
    method, random = Selfreg(SelfregSettings(combine=combine), network).double(), batch().random
    pi, rho = shuffle_within_classes(LABELS, random), shuffle_within_classes(LABELS, random)
    w, z, mse = random.beta(0.5, 0.5), network.features(batch().inputs), functional.mse_loss
    o, u = network.head(z), method.cdpl(z)
    individual = mse(o, o[pi]) + 0.3 * mse(z, u[pi])
    mixed = mse(o, w * o[pi] + (1 - w) * o[rho]) + 0.3 * mse(z, w * u[pi] + (1 - w) * u[rho])
    entropy = functional.cross_entropy(o, batch().labels)
    penalty = w * individual + (1 - w) * mixed if combine == "weighted" else individual + mixed
    expected = entropy + min(entropy.item(), 1) * penalty
    slopes = torch.autograd.grad(expected, list(network.parameters()))
    torch.testing.assert_close(gradient(method, network), torch.cat([slope.flatten() for slope in slopes]))


def test_cutmix_swaps_one_run_of_features(network):
    mixed = Selfreg(SelfregSettings(mix="cutmix"), network)._mix(torch.zeros(2, 10), torch.ones(2, 10), 0.7, 0.5)
    assert mixed.tolist() == [[0, 0, 0, 0, 1, 1, 1, 0, 0, 0]] * 2


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Selfreg, SelfregSettings(feature_weight=0, logit_weight=0)),
        (Rsc, RscSettings(feature_share=0)),
        (Rsc, RscSettings(batch_share=0)),
        (Erm, LoopSettings(loss="focal", focus=0)),
    ],
)
def test_switched_off_a_method_is_erm(network, kind, settings):
    expected = gradient(Erm(LoopSettings(), network), network)
    torch.testing.assert_close(gradient(kind(settings, network).double(), network), expected)


def test_focal_loss_of_a_known_probability(network):
    one = Batch(None, torch.tensor([0]), 1, None, None)
    loss = Erm(LoopSettings(loss="focal"), network).criterion(torch.tensor([[0.9, 0.1]]).log(), one)
    assert loss.item() == pytest.approx(-(0.1**2) * np.log(0.9), rel=1e-4)


def test_smoothed_cross_entropy_among_a_corpuss_classes_is_torchs_on_those_alone(network):
    logits, labels = torch.tensor([[2.0, 9, -1], [0.5, 9, 1]]), torch.tensor([0, 2])
    two = Batch(None, labels, 1, None, None, torch.tensor([[True, False, True]] * 2))
    expected = functional.cross_entropy(logits[:, ::2], labels // 2, label_smoothing=0.1)
    torch.testing.assert_close(Erm(LoopSettings(smoothing=0.1), network).criterion(logits, two), expected)


@pytest.mark.parametrize("spatial", [False, True])
def test_rsc_mutes_what_the_true_logits_gradient_picks(network, spatial):
    labels, mapped = batch().labels, network.feature_map(batch().inputs).detach().requires_grad_()
    (slopes,) = torch.autograd.grad(network.head(mapped.mean(2))[range(24), labels].sum(), mapped)
    importance = (slopes.mean(2, keepdim=True) * mapped).sum(1) if spatial else slopes.mean(2)
    wanted = torch.ones_like(importance).scatter(1, importance.topk(2 if spatial else 3).indices, 0)
    wanted = wanted[:, None] if spatial else wanted[..., None]
    before, after = (network.head(each.mean(2)).softmax(1)[range(24), labels] for each in (mapped, mapped * wanted))
    falls = (before - after).topk(8)
    challenged = falls.indices[falls.values > 1e-4]
    expected = torch.ones_like(wanted)
    expected[challenged] = wanted[challenged]
    assert len(challenged) >= 4
    assert torch.equal(Rsc(RscSettings(), network).mask(network.head, mapped, labels, spatial), expected)
    assert all(weight.grad is None for weight in network.parameters())


def test_rscs_channel_mask_is_the_top_of_the_classs_weights_even_with_ties(network):
    with torch.no_grad():
        network.head.weight[0] = torch.tensor([1, 5, 1, 5, 1, 1, 1, 1, 1.0])
    method = Rsc(RscSettings(batch_share=1), network)
    mask = method.mask(network.head, torch.full((1, 9, 1), 0.1).double(), torch.tensor([0]), False).flatten()
    assert (mask == 0).sum() == 3 and mask[1] == mask[3] == 0
