"""Whisper's encoder layers, run on a clip's own length and only as deep as they are needed.

The transformers class requires 30 s of input, and importing it takes longer than encoding a hundred clips.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sertool.errors import SertoolError
from sertool.features.catalogue import choose_layers
from sertool.features.pooling import compute_fingerprint
from sertool.features.whisper_checkpoint import read_config, read_encoder_weights

Weights = dict[str, Tensor]


class Dense(nn.Module):
    """A matrix product in the weights' own precision. Several named layers are fused into one."""

    def __init__(self, weights: Weights, *names: str, gelu: bool = False) -> None:
        super().__init__()
        matrices = [weights[f"{name}.weight"].flatten(1) for name in names]
        no_bias = torch.zeros(len(matrices[0]))  # keys have none
        self.weight = nn.Parameter(torch.cat(matrices).float())
        self.bias = nn.Parameter(torch.cat([weights.get(f"{name}.bias", no_bias).float() for name in names]))
        self.gelu = gelu

    def forward(self, frames: Tensor) -> Tensor:
        result = functional.linear(frames.to(self.bias.dtype), self.weight, self.bias)
        return functional.gelu(result) if self.gelu else result


def list_dense_layers(encoder: nn.Module) -> list[tuple[nn.Module, str, Dense]]:
    """Each with its parent and its name there, so that it can be replaced."""
    children = ((parent, *named) for parent in encoder.modules() for named in parent.named_children())
    return [(parent, name, child) for parent, name, child in children if isinstance(child, Dense)]


def _load_layer_norm(weights: Weights, name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(weights[f"{name}.weight"]))
    norm.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return norm


class EncoderBlock(nn.Module):
    """The residual stream, where rounding would add up, stays in float32."""

    def __init__(self, weights: Weights, prefix: str, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = _load_layer_norm(weights, f"{prefix}self_attn_layer_norm")
        self.qkv_proj = Dense(weights, *(f"{prefix}self_attn.{part}_proj" for part in "qkv"))
        self.out_proj = Dense(weights, f"{prefix}self_attn.out_proj")
        self.ffn_norm = _load_layer_norm(weights, f"{prefix}final_layer_norm")
        self.fc1, self.fc2 = Dense(weights, f"{prefix}fc1", gelu=True), Dense(weights, f"{prefix}fc2")

    def forward(self, hidden: Tensor, attention_mask: Tensor | None) -> Tensor:
        projected = self.qkv_proj(self.attention_norm(hidden))
        query, key, value = projected.view(*hidden.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(query, key, value, attention_mask)
        hidden = hidden + self.out_proj(attended.transpose(1, 2).flatten(2))
        return hidden + self.fc2(self.fc1(self.ffn_norm(hidden)))


class WhisperLayers(nn.Module):
    def __init__(self, model: str, layers: list[int]) -> None:
        super().__init__()
        config = read_config(model)
        self.layers = choose_layers(model, config["encoder_layers"], layers)
        self.bins, self.width = config["num_mel_bins"], config["d_model"]
        prefixes = [f"layers.{index}." for index in range(self.layers[-1])]
        weights = read_encoder_weights(model, self.layers[-1])
        try:
            # Without a copy, one small tensor would keep the whole file mapped in memory.
            self.positions = nn.Buffer(weights["embed_positions.weight"].to(torch.float32, copy=True))
            self.conv1, self.conv2 = Dense(weights, "conv1", gelu=True), Dense(weights, "conv2", gelu=True)
            self.blocks = nn.ModuleList(
                EncoderBlock(weights, name, config["encoder_attention_heads"]) for name in prefixes
            )
        except KeyError as missing:
            raise SertoolError(f"{model}: its weights lack the encoder's {missing}") from None
        self.fingerprint = compute_fingerprint(weights[name] for name in sorted(weights))

    def forward(self, mel: Tensor, padding_mask: Tensor | None = None) -> list[Tensor]:
        """The chosen layers' outputs. `mel` is (clips, frames, bins), and zero where `padding_mask` is false."""
        hidden, attention_mask = self.conv1(_unfold_frames(mel, 1)), None
        if padding_mask is not None:
            hidden = hidden * padding_mask[..., None]
            # CUDA's fused attention refuses a strided mask.
            attention_mask = padding_mask[:, None, None, ::2].contiguous()
        hidden, outputs = self.conv2(_unfold_frames(hidden, 2)), []
        hidden = hidden + self.positions[: hidden.shape[1]]
        for block in self.blocks:
            outputs.append(hidden := block(hidden, attention_mask))
        return [outputs[layer - 1] for layer in self.layers]


def _unfold_frames(frames: Tensor, stride: int) -> Tensor:
    """im2col: each frame with its two neighbours, which turns a convolution into a matrix product."""
    padded = functional.pad(frames, (0, 0, 1, 1))
    return torch.stack([padded[:, :-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]], 3).flatten(2)
