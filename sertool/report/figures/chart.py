"""A picture with its words, and the style that all pictures share."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from sertool.report.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart, then some of Tol's.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
_COLOURS += ["#332288", "#999933", "#882255", "#44aa99", "#555555", "#ddcc77"]
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "svg.fonttype": "none",  # the viewer's fonts cover more scripts than matplotlib's
    "svg.hashsalt": "sertool",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
}
_NO_DATE: dict[str, dict] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this. It sets aside the user's matplotlibrc, which might hand names to TeX."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        yield


@dataclass
class Chart:
    kind: str  # also the stem of its file's name
    title: str
    caption: str
    figure: Figure

    def encoded(self, format: str) -> bytes:
        image = io.BytesIO()
        with styled():
            self.figure.savefig(image, format=format, metadata=_NO_DATE.get(format))
        return image.getvalue()


def colours(count: int) -> list[str]:
    return list(islice(cycle(_COLOURS), count))


def shown(name: str, width: int = 40) -> str:
    """A name as a picture shows it."""
    return textwrap.fill(printable(name), width, max_lines=4, placeholder="...")


def legend(figure: Figure, handles: list, names: list[str], place: Any = "outside lower center") -> None:
    """In as many columns as the figure has room for."""
    labels = [shown(name, 60) for name in names]
    column_inches = 0.6 + 0.07 * max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), int(figure.get_figwidth() / column_inches)))
    figure.legend(handles, labels, loc=place, ncols=columns, columnspacing=1.2, handlelength=1.4)
