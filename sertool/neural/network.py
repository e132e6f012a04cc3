"""The backbones, cut where the methods need them: feature map, pooled features, logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sertool.diarization.tdnn import EMBEDDING_SIZE
from sertool.errors import SertoolError
from sertool.hub import model_file
from sertool.neural.tdnn import Tdnn
from sertool.ridge import OUTLIER, LinearModel

_MLP_WIDTHS = (256, 128)


@dataclass(frozen=True)
class Start:
    """An encoder to train, the head that suits it as it is, and what it is shown of a clip (None: for validation)."""

    encoder: nn.Module
    head: LinearModel
    view: Callable[[Any, np.random.Generator | None], np.ndarray]


class Network(nn.Module):
    """Takes vectors (clips, width), spectrograms (clips, frames, width), or whatever its encoder takes."""

    mean: Tensor
    gain: Tensor

    def __init__(
        self, backbone: str, width: int, class_count: int, range_db: float = 0, imagenet: bool = False
    ) -> None:
        super().__init__()
        self.range_db = range_db  # for `spectrograms.audible`, which every spectrogram goes through first
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(width))
        self.compute_dtype = torch.float32
        self.trunk, feature_count = _make_trunk(backbone, width, imagenet)
        self.has_trunk = not isinstance(self.trunk, nn.Identity)
        self.encoder: nn.Module | None = None
        self.head = nn.Linear(feature_count, class_count)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def start_from(self, start: Start) -> None:
        self.encoder, head = start.encoder, start.head
        arrays = {
            "mean": head.mean,
            "gain": head.gain,
            "head.weight": head.weights.T * len(head.mean) ** 0.5,
            "head.bias": head.bias,
        }
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()}, strict=False)

    def feature_map(self, inputs: Tensor) -> Tensor:
        """(clips, channels, positions); a vector has one position."""
        inputs = (((self.encoder(inputs) if self.encoder else inputs) - self.mean) * self.gain).clamp(-OUTLIER, OUTLIER)
        if not self.has_trunk:  # at length 1, one rate and one penalty suit every width
            return (inputs * len(self.mean) ** -0.5)[..., None]
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.compute_dtype == torch.bfloat16):
            mapped = self.trunk(inputs)[..., None] if inputs.ndim == 2 else self.trunk(inputs[:, None]).flatten(2)
        return mapped.to(inputs.dtype)

    def trained_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def features(self, inputs: Tensor) -> Tensor:
        return pool(self.feature_map(inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))


def pool(feature_map: Tensor) -> Tensor:
    return feature_map.squeeze(2) if feature_map.shape[2] == 1 else feature_map.mean(2)


def _make_trunk(backbone: str, width: int, imagenet: bool) -> tuple[nn.Module, int]:
    if backbone in ("linear", "whisper"):
        return nn.Identity(), width
    if backbone == "mlp":
        first, second = _MLP_WIDTHS
        return nn.Sequential(nn.Linear(width, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU()), second
    if backbone == "tdnn":
        return Tdnn(width), EMBEDDING_SIZE
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise SertoolError(
            f"{backbone} needs timm, and a torchvision built for torch {torch.__version__}: {error}"
        ) from None

    name = f"{backbone}.a1_in1k"
    weights = {"file": str(model_file(f"timm/{name}", "model.safetensors"))} if imagenet else None
    resnet = timm.create_model(
        name, imagenet, pretrained_cfg_overlay=weights, in_chans=1, num_classes=0, global_pool=""
    )
    return resnet.to(memory_format=torch.channels_last), resnet.num_features
