"""The figures of the two papers that sertool implements. All are accuracy in percent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sertool.report.results import Result


@dataclass(frozen=True)
class Paper:
    name: str
    setting: str
    scenarios: tuple[str, ...]
    accuracy: dict[str, tuple[float | None, ...]]  # by method, one for each scenario

    def figures(self, scenario: str | None) -> dict[str, float]:
        if scenario not in self.scenarios:
            return {}
        column = self.scenarios.index(scenario)
        return {method: figure for method, line in self.accuracy.items() if (figure := line[column]) is not None}


THESIS = Paper(
    "the thesis",
    "ResNet18 on log-Mel spectrograms, five emotions, pre-trained on VoxCeleb where marked",
    ("SC1", "SC2", "SC3", "SC4", "SC5", "SC6"),
    {
        "erm": (27.51, 33.26, 25.51, 26.92, 40.38, 20.83),  # Table 5.7
        "erm pre-trained": (31.57, 49.96, 41.69, 29.36, 21.22, 24.81),
        "mldg": (31.87, 52.78, 35.62, 32.06, 22.97, 17.78),  # Table A.2
        "mldg pre-trained": (34.17, 62.87, 41.95, 34.71, 23.77, 25.23),
        "selfreg": (34.51, 38.98, 31.38, 31.3, 39.55, 11.07),  # Table A.3
        "selfreg pre-trained": (31.41, 43.09, 32.19, 22.8, 29.95, 20.78),
        "rsc": (40.3, None, 43.1, 38.5, None, None),  # Table 5.12
    },
)
SLIDES = Paper(
    "the UTCL slides",
    "1582 openSMILE features, a linear SVM, four emotions, with unlabelled target audio",
    ("cve>emodb", "iemocap>emodb", "emodb>cve", "iemocap>cve", "emodb>iemocap", "cve>iemocap"),
    {
        "pca": (56.54, 30.31, 45.74, 35.16, 44.21, 44.62),
        "tca": (65.98, 50.52, 53.21, 40.38, 43.73, 46.77),
        "jda": (60.82, 53.61, 51.92, 51.28, 37.42, 46.77),
        "tjm": (67.01, 53.61, 48.08, 41.03, 43.21, 47.29),
        "bda": (57.27, 59.21, 50.41, 49.32, 48.52, 44.10),
        "tlda": (59.79, 56.41, 55.56, 54.49, 32.44, 50.19),
        "dtlc": (62.71, 52.73, 50.76, 44.10, 40.22, 43.23),
        "jdsc": (68.04, 52.58, 57.69, 46.17, 47.29, 45.66),
        "utcl": (68.20, 66.13, 60.38, 52.05, 47.41, 48.82),
    },
)


def matching(results: Sequence[Result]) -> Iterator[tuple[Paper, list[Result]]]:
    """Each paper that has figures for any of these results, with those results."""
    for paper in (THESIS, SLIDES):
        if matches := [result for result in results if result.cell.published_name in paper.scenarios]:
            yield paper, matches
