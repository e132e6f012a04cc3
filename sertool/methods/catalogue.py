"""Every method: its family, its settings, and whether it reads the target's audio."""

from dataclasses import dataclass

from sertool.errors import unknown_name
from sertool.methods.neural_settings import LoopSettings, MldgSettings, RscSettings, SelfregSettings, SpeakerSettings
from sertool.methods.settings import setting
from sertool.methods.subspace_settings import SUBSPACE_METHODS


@dataclass(frozen=True)
class SelftrainSettings:
    target_weight: float = setting(1.0, "how many source clips a target clip counts as", most=1000)
    rounds: int = setting(10, "rounds of guessing the target's labels and refitting; 0 only centres")


@dataclass(frozen=True)
class Method:
    summary: str
    family: str  # names a module of sertool.training.families
    settings: type
    reads_target: bool = False
    normalize: str = "none"  # the default
    exact: bool = False  # on a linear backbone it is least squares, which needs no training loop
    learns_speakers: bool = False
    falls_back: bool = False  # to the default model, on a target that one class dominates
    scales_corpora: bool = False  # in its paper's own way, which then stands for `--normalize corpus`


METHODS = {
    "erm": Method("plain training, with corpora and classes balanced", "neural", LoopSettings, exact=True),
    "mldg": Method("meta-learning: a step on some corpora must also help another", "neural", MldgSettings),
    "selfreg": Method("draws the features and logits of same-class clips together", "neural", SelfregSettings),
    "rsc": Method("self-challenging: mutes the features that the network leans on most", "neural", RscSettings),
    "selftrain": Method(
        "centres the target's speakers, then learns from its own guesses",
        "selftrain",
        SelftrainSettings,
        reads_target=True,
        normalize="speaker",
        falls_back=True,
    ),
} | {
    name: Method(summary, "subspace", settings)
    if name == "svm"
    else Method(summary, "subspace", settings, reads_target=True, normalize="corpus", scales_corpora=True)
    for name, (summary, settings) in SUBSPACE_METHODS.items()
}
PRETRAIN = Method("learns to tell speakers apart", "neural", LoopSettings, learns_speakers=True)
SPEAKER_ENCODER = Method("learns speaker embeddings for diarization", "speaker", SpeakerSettings, learns_speakers=True)


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]
