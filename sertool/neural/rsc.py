"""RSC (Huang et al., 2020): mute what the true class's logit leans on most, so that the rest must learn too."""

import math

import torch
from torch import Tensor, nn

from sertool.neural.batches import Batch
from sertool.neural.erm import Erm
from sertool.neural.network import Network, pool

_MARGIN = 1e-4


class Rsc(Erm):
    def forward(self, network: Network, batch: Batch) -> Tensor:
        feature_map = network.feature_map(batch.inputs)
        spatial = batch.random.random() < 0.5 if self.settings.mask == "both" else self.settings.mask == "spatial"
        mask = self.mask(network.head, feature_map, batch.labels, spatial and feature_map.shape[2] > 1)
        return self.criterion(network.head(pool(feature_map * mask)), batch)

    @torch.no_grad()
    def mask(self, head: nn.Linear, feature_map: Tensor, labels: Tensor, spatial: bool) -> Tensor:
        # Behind mean pooling and a linear head, the logit's gradient is the class's weights: no backward pass needed.
        if spatial:
            mask = self._mute_top((head.weight[labels, None] @ feature_map)[:, 0])[:, None]
        else:
            mask = self._mute_top(head.weight).index_select(0, labels)[..., None]

        def confidence(mapped: Tensor) -> Tensor:
            return head(pool(mapped)).softmax(1).gather(1, labels[:, None])[:, 0]

        fall = confidence(feature_map) - confidence(feature_map * mask) - _MARGIN
        hardest = fall.topk(round(self.settings.batch_share * len(labels)), sorted=False)
        spared = torch.ones_like(fall).scatter_(0, hardest.indices, (hardest.values <= 0).to(fall.dtype))
        return torch.maximum(mask, spared[:, None, None])

    def _mute_top(self, scores: Tensor) -> Tensor:
        count = math.ceil(self.settings.feature_share * scores.shape[1] - 1e-9)
        return torch.ones_like(scores).scatter_(1, scores.topk(count, sorted=False).indices, 0)
