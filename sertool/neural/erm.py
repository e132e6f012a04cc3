"""Plain training, and the classification losses that every method builds on."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.neural.batches import Batch
from sertool.neural.network import Network


class Erm(nn.Module):
    """A method turns a network and a batch into a loss. Its own parameters, if any, train with the network's."""

    loss_scale = 1.0  # how many classification losses the loss adds up; the loop scales its penalty to match
    split: str | None = None

    def __init__(self, settings: Any, network: Network) -> None:
        super().__init__()
        self.settings = settings

    def criterion(self, logits: Tensor, batch: Batch, rows: slice = slice(None)) -> Tensor:
        """A clip is judged among the classes that its corpus has."""
        labels, rivals = batch.labels[rows], None if batch.rivals is None else batch.rivals[rows]
        if self.settings.loss == "squared":
            targets = logits.new_zeros(logits.shape).scatter_(1, labels[:, None], 1) - 1 / logits.shape[1]
            errors = logits - targets
            if rivals is not None:
                errors = (errors - (errors * rivals).sum(1, keepdim=True) / rivals.sum(1, keepdim=True)) * rivals
            return errors.square().sum() / len(labels)
        logits = logits if rivals is None else logits.masked_fill(~rivals, -1e4)
        losses = functional.cross_entropy(logits, labels, reduction="none")
        if self.settings.smoothing:
            among = torch.ones_like(logits) if rivals is None else rivals
            losses = losses.lerp(-(logits.log_softmax(1) * among).sum(1) / among.sum(1), self.settings.smoothing)
        if self.settings.loss == "focal":
            losses = losses * (-(-losses).expm1()).clamp(min=1e-12) ** self.settings.focus
        return losses.mean()

    def forward(self, network: Network, batch: Batch) -> Tensor:
        return self.criterion(network(batch.inputs), batch)
