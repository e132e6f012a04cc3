"""The neural methods' settings, the defaults that suit each backbone, and the thesis's recipes."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from sertool.methods.settings import setting

# By what a store holds, the default first.
BACKBONES = {"vectors": ("linear", "mlp"), "logmel": ("resnet18", "resnet50"), "audio": ("whisper",)}


@dataclass(frozen=True)
class LoopSettings:
    optimizer: Literal["adam", "sgd", "adagrad"] = setting("adam", "the optimiser; sgd has momentum 0.9")
    rate: float = setting(0.001, "the learning rate at its peak", least=1e-9, most=1e30)
    warmup: float = setting(0.05, "share of the steps over which the rate climbs to its peak", most=1)
    final_rate: float = setting(0.05, "share of the rate left after its cosine decay; 1 keeps it constant", most=1)
    weight_decay: float = setting(0.0, "L2 penalty on the weights", most=1e6)
    ridge: float = setting(0.0, "L2 penalty that fades as the clips grow in number", most=1e6)
    steps: int = setting(300, "updates of the weights", least=1)
    epochs: int = setting(0, "if above 0, sets the steps to this many passes over the training clips")
    batch: int = setting(64, "clips a step, shared equally between the source corpora", least=2, most=65536)
    loss: Literal["cross-entropy", "focal", "squared"] = setting("cross-entropy", "the classification loss")
    focus: float = setting(2.0, "the focal loss's exponent")
    smoothing: float = setting(0.0, "share of each label that cross-entropy spreads over the other classes", most=1)
    validation: float = setting(0.15, "share of the source speakers held out to choose a checkpoint", most=0.5)
    patience: int = setting(8, "stop after this many validations with no gain; 0 never stops early")
    swa: bool = setting(False, "average the weights over the last fifth of the steps, instead of choosing a checkpoint")
    idcl: bool = setting(False, "bring the sources in one at a time over the first third of the steps")
    range_db: float = setting(22.0, "how far below its peak a levelled spectrogram is heard; 0 leaves it as stored")
    rank: int = setting(16, "whisper only: the rank of each layer's update", least=1, most=512)
    keep: float = setting(0.7, "whisper only: the share of the encoder's change that is kept", most=1)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "arithmetic; auto is bfloat16 where native")
    checkpoint_seconds: float = setting(30.0, "how often the state is saved, for a killed run to resume from")

    def for_folds(self) -> Self:
        """For training again on part of the sources, to calibrate."""
        return self


@dataclass(frozen=True)
class MldgSettings(LoopSettings):
    alpha: float = setting(0.01, "size of the inner step")
    beta: float = setting(1.0, "weight of the meta-test loss")
    order: Literal["first", "second"] = setting("first", "whether to differentiate through the inner step")
    inner: Literal["sgd", "adam"] = setting("sgd", "the inner step: along the gradient, or a new Adam's first step")
    split: Literal["auto", "corpus", "speaker", "pooled"] = setting(
        "auto", "the domains; auto is corpora, or speakers when there is one source"
    )

    def for_folds(self) -> Self:
        return replace(self, split="pooled")  # a fold may leave too few corpora or speakers for the chosen split


@dataclass(frozen=True)
class SelfregSettings(LoopSettings):
    feature_weight: float = setting(0.3, "weight of the losses on features; linear has no features to learn")
    logit_weight: float = setting(1.0, "weight of the losses on logits")
    mix: Literal["mixup", "cutmix"] = setting("mixup", "how two clips of a class are mixed")
    train_cdpl: bool = setting(True, "train the perturbation layer; the thesis leaves it at its random start")
    combine: Literal["weighted", "sum"] = setting("weighted", "join the two losses by the mixing weight, or add them")


@dataclass(frozen=True)
class RscSettings(LoopSettings):
    feature_share: float = setting(1 / 3, "share of the positions or channels muted", most=1)
    batch_share: float = setting(1 / 3, "share of the clips challenged", most=1)
    mask: Literal["both", "spatial", "channel"] = setting("both", "what is muted; vectors have channels only")


@dataclass(frozen=True)
class SpeakerSettings(LoopSettings):
    margin: float = setting(0.2, "subtracted from the cosine similarity to the true speaker", most=1)
    decay_share: float = setting(0.4, "the final share of the steps, over which the rate decays", least=0.01, most=1)


SPEAKER_BACKBONE = "tdnn"  # for `pretrain` only
SPEAKER_DEFAULTS: dict[str, Any] = {"rate": 0.003, "final_rate": 0.01, "warmup": 0, "steps": 3000}
SPEAKER_DEFAULTS |= {"validation": 0, "range_db": 0, "precision": "float32"}

# By backbone, then by method. "" applies to every method.
BACKBONE_DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "linear": {
        # Least squares has one optimum, so nothing is held out. It also transfers better than cross-entropy does.
        "": {"loss": "squared", "ridge": 0.6, "rate": 0.03, "batch": 256, "final_rate": 0, "validation": 0}
        | {"precision": "float32"},
        "mldg": {"alpha": 0.5},
    },
    "mlp": {"": {"loss": "squared", "weight_decay": 0.001, "batch": 128, "precision": "float32"}},
    "resnet18": {"": {}},
    "resnet50": {"": {}},
    # The sources' own speakers are too easy to choose a checkpoint by, so all of them are trained on.
    "whisper": {"": {"rate": 0.0005, "steps": 700, "batch": 16, "final_rate": 0, "smoothing": 0.1, "validation": 0}},
}

_AS_IN_THESIS = {"batch": 64, "loss": "cross-entropy", "warmup": 0, "final_rate": 1, "patience": 0, "range_db": 0}
_THESIS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # from scratch, and what pretrained weights change
    "erm": ({"rate": 0.01, "epochs": 100, "final_rate": 0.05, "patience": 8}, {"rate": 0.002}),
    "mldg": (
        {"inner": "adam", "split": "pooled", "alpha": 0.001, "rate": 0.0004, "epochs": 15},
        {"alpha": 0.003, "rate": 0.0008, "epochs": 10},
    ),
    "selfreg": (
        {"optimizer": "adagrad", "rate": 0.01, "epochs": 32, "idcl": True, "train_cdpl": False, "combine": "sum"},
        {"rate": 0.005, "epochs": 36},
    ),
    "rsc": ({"rate": 0.0004, "epochs": 50}, {}),
    "pretrain": ({"rate": 0.0005, "batch": 256, "epochs": 75, "final_rate": 0.05, "patience": 8}, {}),
}
_THESIS_ON_EMBEDDINGS = {"alpha": 0.02, "rate": 0.008, "epochs": 30, "weight_decay": 2e-5}


def thesis_recipe(method: str, backbone: str, pretrained: bool) -> dict[str, Any]:
    scratch, changes = _THESIS[method]
    if method == "mldg" and backbone in BACKBONES["vectors"]:
        return _AS_IN_THESIS | scratch | _THESIS_ON_EMBEDDINGS
    return _AS_IN_THESIS | scratch | (changes if pretrained else {})
