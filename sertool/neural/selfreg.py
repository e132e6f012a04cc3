"""SelfReg (Kim et al., 2021): draw each clip's features and logits towards those of others in its class."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from sertool.methods.neural_settings import SelfregSettings
from sertool.neural.batches import Batch, to_device
from sertool.neural.erm import Erm
from sertool.neural.network import Network


def shuffle_within_classes(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    partners = np.empty(len(labels), np.int64)
    partners[np.argsort(labels, kind="stable")] = np.lexsort((random.random(len(labels)), labels))
    return partners


def perturbation_layer(width: int) -> nn.Module:
    """The CDPL. Comparing features with a learned image of their partners keeps them from collapsing to a point."""
    hidden = max(width, min(2 * width, 2048))
    return nn.Sequential(
        *(nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU()),
        *(nn.Linear(hidden, hidden), nn.BatchNorm1d(hidden), nn.ReLU()),
        *(nn.Linear(hidden, width), nn.BatchNorm1d(width)),
    )


class Selfreg(Erm):
    def __init__(self, settings: SelfregSettings, network: Network) -> None:
        super().__init__(settings, network)
        self.cdpl = None
        if network.has_trunk or network.encoder:
            self.cdpl = perturbation_layer(network.head.in_features).requires_grad_(settings.train_cdpl)

    def forward(self, network: Network, batch: Batch) -> Tensor:
        features = network.features(batch.inputs)
        logits = network.head(features)
        first, second = (
            to_device(shuffle_within_classes(batch.host_labels, batch.random), logits.device) for _ in range(2)
        )
        share, cut_at = batch.random.beta(0.5, 0.5), batch.random.random()
        shares = (share, 1 - share) if self.settings.combine == "weighted" else (1, 1)

        def dissimilarity(anchors: Tensor, partners: Tensor) -> Tensor:
            partner = partners.index_select(0, first)
            mixed = self._mix(partner, partners.index_select(0, second), share, cut_at)
            return shares[0] * mse_loss(anchors, partner) + shares[1] * mse_loss(anchors, mixed)

        penalty = self.settings.logit_weight * dissimilarity(logits, logits)
        if self.cdpl:
            features = features * (1 if network.has_trunk else features.shape[1] ** 0.5)  # to the CDPL's own scale
            penalty = penalty + self.settings.feature_weight * dissimilarity(features, self.cdpl(features))
        loss = self.criterion(logits, batch)
        return loss + loss.detach().clamp(max=1) * penalty

    def _mix(self, first: Tensor, second: Tensor, share: float, cut_at: float) -> Tensor:
        if self.settings.mix == "mixup":
            return second.lerp(first, share)
        length = round((1 - share) * first.shape[1])
        start = int(cut_at * (first.shape[1] - length + 1))
        return torch.cat([first[:, :start], second[:, start : start + length], first[:, start + length :]], 1)
