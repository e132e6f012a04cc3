"""The subspace methods' names and settings, apart from their code so that --help imports nothing heavy."""

from dataclasses import dataclass
from typing import Any, Literal

from sertool.methods.settings import setting

Scaling = Literal["minmax", "zscore", "source"]


def _scaling(default: Scaling) -> Any:
    return setting(default, "scale each corpus by its own range or deviation, or all by the source's deviation")


def _cost(default: float) -> Any:
    return setting(default, "the SVM's C, for clips of mean squared length 1", least=1e-6, most=1e6)


def _dimensions(default: int) -> Any:
    return setting(default, "size of the subspace; reduced to what the data can fill", least=1)


def _rounds(default: int) -> Any:
    return setting(default, "most rounds of alternation", least=1)


def _variance(default: float) -> Any:
    return setting(default, "share of the variance that a first PCA keeps; 1 loses nothing", least=0.01, most=1)


def _neighbours(default: int) -> Any:
    return setting(default, "links per clip in the graph", least=1)


def _regularization(default: float) -> Any:
    return setting(default, "penalty on the projection's size; larger adapts less", least=1e-6)


@dataclass(frozen=True)
class SvmSettings:
    cost: float = _cost(0.1)


@dataclass(frozen=True)
class ProjectionSettings:
    scaling: Scaling = _scaling("zscore")
    dimensions: int = _dimensions(50)
    unit_length: bool = setting(True, "scale each projected clip to length 1")


@dataclass(frozen=True)
class PcaSettings(ProjectionSettings, SvmSettings):
    pass


@dataclass(frozen=True)
class UtclSettings(ProjectionSettings, SvmSettings):
    cost: float = _cost(0.3)
    source_weight: float = setting(1.0, "weight of the source's reconstruction error")
    target_weight: float = setting(1.0, "weight of the target's reconstruction error")
    alpha: float = setting(0.1, "weight of the gap between the two reconstruction matrices, per 1,000 clips")
    beta: float = setting(0.7, "weight of the l2,1 penalty, per 1,000 clips; larger keeps fewer features")
    gamma: float = setting(1.0, "weight of the adaptive graph")
    neighbours: int = _neighbours(5)
    links: Literal["cross", "all"] = setting("cross", "link source with target clips only, or any two clips")
    variance: float = _variance(1.0)  # after a first PCA the penalty would select components, not features
    rounds: int = _rounds(10)


@dataclass(frozen=True)
class TcaSettings(ProjectionSettings, SvmSettings):
    # A z-score for each corpus would leave no gap between their means for this family to close.
    scaling: Scaling = _scaling("minmax")
    cost: float = _cost(1.0)
    regularization: float = _regularization(1.0)


@dataclass(frozen=True)
class JdaSettings(TcaSettings):
    rounds: int = _rounds(10)


@dataclass(frozen=True)
class TjmSettings(TcaSettings):
    rounds: int = _rounds(10)


@dataclass(frozen=True)
class BdaSettings(JdaSettings):
    balance: float = setting(0.8, "share of the per-class gaps against the overall gap; 0 is tca, 0.5 is jda", most=1)


@dataclass(frozen=True)
class TldaSettings(ProjectionSettings, SvmSettings):
    dimensions: int = setting(50, "size of the subspace; at most one less than the number of classes", least=1)
    gap_weight: float = setting(10.0, "weight of the gap between the corpora's means; 0 is regularised LDA")
    regularization: float = _regularization(0.01)
    variance: float = _variance(0.98)


@dataclass(frozen=True)
class DtlcSettings(ProjectionSettings, SvmSettings):
    cost: float = _cost(1.0)
    alpha: float = setting(1.0, "weight of the graph of hardest same-class and other-class pairs")
    regularization: float = _regularization(1.0)
    refine: bool = setting(True, "refine the target's labels each round, and predict with that classifier, not the SVM")
    eta: float = setting(1.0, "how fast a clip's weight falls with its distance from the other corpus")
    neighbours: int = _neighbours(5)
    variance: float = _variance(0.98)
    rounds: int = _rounds(10)


@dataclass(frozen=True)
class JdscSettings(ProjectionSettings):
    dimensions: int = _dimensions(40)
    alpha: float = setting(10.0, "weight of the gap between the source's and the target's projection", least=1e-6)
    beta: float = setting(0.1, "weight of the source's class scatter")
    mu: float = setting(0.9, "weight of the target's variance", least=1e-6)
    rho: float = setting(0.9, "weight of the classifier's smoothness over the graph")
    eta: float = setting(5.0, "the classifier's ridge penalty", least=1e-6)
    neighbours: int = _neighbours(5)
    variance: float = _variance(0.98)
    rounds: int = _rounds(10)


@dataclass(frozen=True)
class GsdaSettings(ProjectionSettings, SvmSettings):
    form: Literal["pca", "lda"] = setting("pca", "keep the pooled variance, or the source's class separation")
    alpha: float = setting(1.0, "weight of the graph that draws similar clips together")
    beta: float = setting(1.0, "weight of the graph that holds different classes apart")
    gamma: float = setting(0.01, "weight of the l2,1 penalty on the projection")
    mu: float = setting(1.0, "weight of the between-class scatter in the lda form")
    neighbours: int = _neighbours(5)
    variance: float = _variance(0.98)
    rounds: int = _rounds(10)


SUBSPACE_METHODS: dict[str, tuple[str, type]] = {
    "utcl": ("unsupervised transfer components learning: a common subspace with an adaptive graph", UtclSettings),
    "svm": ("a linear SVM with no adaptation", SvmSettings),
    "pca": ("principal components of source and target together", PcaSettings),
    "tca": ("transfer component analysis: matches the corpora's means", TcaSettings),
    "jda": ("joint distribution adaptation: also matches each class's means", JdaSettings),
    "tjm": ("transfer joint matching: tca that reweights the source clips", TjmSettings),
    "bda": ("balanced distribution adaptation: a chosen mix of tca and jda", BdaSettings),
    "tlda": ("transfer linear discriminant analysis (a reconstruction)", TldaSettings),
    "dtlc": ("discriminative transfer feature and label consistency (a reconstruction)", DtlcSettings),
    "jdsc": ("joint distinct subspace learning and transfer classification (a reconstruction)", JdscSettings),
    "gsda": ("generalised subspace distribution adaptation (a reconstruction)", GsdaSettings),
}
