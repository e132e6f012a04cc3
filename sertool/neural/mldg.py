"""MLDG (Li et al., 2018): minimise F(θ) + β G(θ - α ∇F(θ)), with G measured on a domain that F did not see."""

from contextlib import nullcontext

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from sertool.methods.neural_settings import MldgSettings
from sertool.neural.batches import Batch
from sertool.neural.erm import Erm
from sertool.neural.network import Network


class Mldg(Erm):
    def __init__(self, settings: MldgSettings, network: Network) -> None:
        super().__init__(settings, network)
        self.split, self.loss_scale = settings.split, 1 + settings.beta
        if settings.order == "second":
            network.compute_dtype = torch.float32

    def forward(self, network: Network, batch: Batch) -> Tensor:
        # The last domain is the meta-test. The rest go through together, as BatchNorm will see no corpus alone later.
        cut = len(batch.labels) - len(batch.labels) // batch.domains
        names, weights = zip(*network.trained_weights().items(), strict=True)
        second_order = self.settings.order == "second"
        # Fused attention has no second derivative.
        with sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext():
            train_loss = self.criterion(network(batch.inputs[:cut]), batch, slice(cut))
        gradients = torch.autograd.grad(train_loss, weights, create_graph=second_order)
        steps = [step / (step.abs() + 1e-8) for step in gradients] if self.settings.inner == "adam" else gradients
        stepped = [weight.add(step, alpha=-self.settings.alpha) for weight, step in zip(weights, steps, strict=True)]
        if not second_order:  # ∇F is in hand, so leave it where the loop's backward pass will add to it
            train_loss = train_loss.detach()
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = gradient if gradient.stride() == weight.stride() else _laid_out_like(weight, gradient)

        # Cloned buffers, or the meta-test pass would move the running statistics a second time.
        state = dict(zip(names, stepped, strict=True)) | {
            name: value.clone() for name, value in network.trunk.named_buffers("trunk")
        }
        test_loss = self.criterion(functional_call(network, state, batch.inputs[cut:]), batch, slice(cut, None))
        return train_loss + self.settings.beta * test_loss


def _laid_out_like(weight: Tensor, gradient: Tensor) -> Tensor:
    """Fused optimisers walk a weight and its gradient in memory order."""
    return torch.empty_like(weight).copy_(gradient)
