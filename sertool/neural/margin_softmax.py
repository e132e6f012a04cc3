"""Additive-margin softmax, which trains embeddings for comparison by cosine similarity."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.methods.neural_settings import SpeakerSettings
from sertool.neural.batches import Batch
from sertool.neural.erm import Erm
from sertool.neural.network import Network

_LOGIT_SCALE = 24


class MarginSoftmax(Erm):
    def __init__(self, settings: SpeakerSettings, network: Network) -> None:
        super().__init__(settings, network)
        nn.init.normal_(network.head.weight, std=0.05)  # the default zeros have no direction

    def forward(self, network: Network, batch: Batch) -> Tensor:
        similarities = (
            functional.normalize(network.features(batch.inputs)) @ functional.normalize(network.head.weight).T
        )
        margins = torch.zeros_like(similarities).scatter_(1, batch.labels[:, None], self.settings.margin)
        return self.criterion(_LOGIT_SCALE * (similarities - margins), batch)
