"""A user's choices for one training run, checked and completed with the defaults that go with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.methods.catalogue import PRETRAIN, SPEAKER_ENCODER, Method, find_method
from sertool.methods.neural_settings import (
    BACKBONE_DEFAULTS,
    BACKBONES,
    SPEAKER_BACKBONE,
    SPEAKER_DEFAULTS,
    thesis_recipe,
)
from sertool.methods.settings import override

NORMALIZATIONS = ("none", "corpus", "speaker")


@dataclass(frozen=True)
class Recipe:
    name: str
    method: Method
    settings: Any
    changed: dict[str, Any]  # the settings that the user gave
    backbone: str | None
    init: str | None  # "imagenet" or a file; None is random
    normalize: str
    preset: str | None
    context: bool = False  # also train a speaker context model

    @property
    def family(self) -> str:
        """A setting of the loop asks for the loop."""
        exact = self.method.exact and self.backbone == "linear" and not self.preset and set(self.changed) <= {"ridge"}
        return "ridge" if exact else "tuned" if self.backbone == "whisper" else self.method.family

    @property
    def removes_offsets(self) -> bool:
        return self.normalize == "speaker" or (self.normalize == "corpus" and not self.method.scales_corpora)


def make_recipe(
    name: str = "erm",
    changes: Mapping[str, object] | None = None,
    *,
    holds: str = "vectors",
    backbone: str | None = None,
    init: str | None = None,
    normalize: str | None = None,
    preset: str | None = None,
    context: bool = False,
) -> Recipe:
    """`holds` is what the store has for each clip. `pretrain` is a name too."""
    method, changes = PRETRAIN if name == "pretrain" else find_method(name), changes or {}
    normalize = normalize or method.normalize
    if normalize not in NORMALIZATIONS:
        raise unknown_name("normalization", normalize, NORMALIZATIONS)
    if preset not in (None, "thesis"):
        raise unknown_name("preset", str(preset), ["thesis"])
    defaults: dict[str, Any] = {}
    if method is PRETRAIN and backbone == SPEAKER_BACKBONE:
        if preset or init == "imagenet":
            raise UsageError(f"--preset and --init imagenet are for a ResNet, not for --backbone {backbone}")
        if unused := sorted(changes.keys() & {"optimizer", "validation", "patience", "idcl", "range_db"}):
            raise UsageError(f"--set {unused[0]} has no effect with --backbone {backbone}")
        method, defaults, init = SPEAKER_ENCODER, SPEAKER_DEFAULTS, None if init == "random" else init
    elif method.family == "neural":
        backbone = _choose_backbone(backbone or ("mlp" if holds == "vectors" and preset else None), holds)
        if init not in (None, "random") and holds == "vectors":
            raise UsageError("--init is for a ResNet on logmel features, or for whisper on audio")
        if holds == "audio" and (preset or normalize != "none"):
            raise UsageError("--preset and --normalize do not go with a tuned encoder; `featurize --model` can use it")
        init = None if init == "random" else init or (None if holds != "logmel" or preset else "imagenet")
        defaults = BACKBONE_DEFAULTS[backbone][""] | BACKBONE_DEFAULTS[backbone].get(name, {})
        defaults |= thesis_recipe(name, backbone, bool(init)) if preset else {}
        defaults |= {"epochs": 0} if "steps" in changes else {}
    elif backbone or init or preset:
        raise UsageError(f"--backbone, --init and --preset are for erm, mldg, selfreg and rsc, not for {name}")
    elif holds != "vectors":
        raise SertoolError(f"{name} needs one vector a clip, not {holds}; featurize with whisper, is10 or stats")
    elif method.reads_target and normalize == "none":
        if not method.scales_corpora:
            raise UsageError(f"{name} always centres the target; use --normalize corpus or speaker")
        defaults = {"scaling": "source"}
    settings = override(method.settings(**defaults), changes)
    changed = {key: getattr(settings, key) for key in sorted(changes)}
    recipe = Recipe(name, method, settings, changed, backbone, init, normalize, preset, context)
    if context and (recipe.family != "ridge" or normalize != "none"):
        raise UsageError("--context needs the default method, erm in closed form on vectors, without --normalize")
    return recipe


def _choose_backbone(backbone: str | None, holds: str) -> str:
    if backbone and backbone not in BACKBONE_DEFAULTS:
        raise unknown_name("backbone", backbone, BACKBONE_DEFAULTS)
    if backbone and backbone not in BACKBONES[holds]:
        needs = next(held for held, names in BACKBONES.items() if backbone in names).replace("vectors", "whisper")
        advice = f"featurize with --features {needs}, or use {' or '.join(BACKBONES[holds])}"
        raise SertoolError(f"{backbone} cannot read this store, which holds {holds}; {advice}")
    return backbone or BACKBONES[holds][0]
