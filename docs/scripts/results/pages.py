"""Tables written into the docs, each between `<!-- NAME -->` and `<!-- end -->`.

python -m docs.scripts.results.pages NAME METRIC PREDICTIONS...    writes the table of those runs
"""

import re
import sys
from pathlib import Path

from sertool.steps.report import scores

ROOT = Path(__file__).parents[3]


def write_table(name, header, lines):
    def row(cells):
        return "| " + " | ".join(f"{cell:z.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |\n"

    text = row(header) + "|---" + "|--:" * (len(header) - 1) + "|\n" + "".join(map(row, lines))
    place, written = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL), 0
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        changed, count = place.subn(lambda found: found[1] + text + found[2], page.read_text())
        if count:
            page.write_text(changed)
            written += 1
    assert written, f"no page has a place for {name}"


def table_of_runs(name, metric, paths):
    report = scores(paths)
    if metric == "ccc":
        (result,) = report["results"]
        lines = [
            [rating, f"{one['ccc']:.2f}", "{:.2f} to {:.2f}".format(*one["ccc_interval"])]
            for rating, one in result["ratings"].items()
        ]
        return write_table(name, ["rating", "CCC", "95 % interval"], lines)
    columns, cells = sorted({result["scenario"] for result in report["results"]}), {}
    for result in report["results"]:
        cells.setdefault(result["label"], {})[result["scenario"]] = result[metric]
    lines = [
        [f"`{label}`", *(line[column] for column in columns), sum(line.values()) / len(line)]
        for label, line in cells.items()
    ]
    return write_table(name, ["method", *columns, "mean"], lines)


if __name__ == "__main__":
    table_of_runs(sys.argv[1], sys.argv[2], sys.argv[3:])
