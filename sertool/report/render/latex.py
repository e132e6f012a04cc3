"""Tables to `\\input` into a paper that loads booktabs and graphicx."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sertool.report.layout import Entry, Section, Table
from sertool.report.text import Slugs, printable

_LINES_A_PAGE = 36
_FLOATS_AT_ONCE = 16  # LaTeX stops when too many tables are waiting for a place
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After \\ or \item, a bare bracket or star would be read as an argument.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "''",
    }
)


def _escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def _entry(entry: Entry) -> str:
    if entry.words:
        return _escaped(entry.text)
    text = "--" if entry.text == "-" else entry.text.replace("-", "$-$")
    aside = entry.aside.replace("-", "$-$").replace("±", r"$\pm$")
    return (rf"\textbf{{{text}}}" if entry.strong else text) + (rf" {{\scriptsize {aside}}}" if aside else "")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _table(table: Table, label: str) -> Iterator[str]:
    yield r"\begin{table}[htbp]"
    yield r"\centering\small"
    yield rf"\caption{{{_escaped(f'{table.full_title}. {table.caption}'.strip())}}}"
    yield rf"\label{{tab:{label}}}"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"  # shrinks a wide table, and no other
    yield rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"
    yield r"\toprule"
    yield _row([_escaped(name) for name in (table.corner, *table.columns)])
    for heading, lines in table.sections:
        yield r"\midrule"
        if heading:
            yield _row([rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}{{\emph{{{_escaped(heading)}}}}}"])
        for line in lines:
            yield _row([_escaped(line.name), *map(_entry, line.entries)])
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _pages(table: Table) -> Iterator[Table]:
    """A float cannot break across pages, so a long table becomes several."""
    pages: list[list[Section]] = [[]]
    for heading, lines in table.sections:
        for start in range(0, len(lines), _LINES_A_PAGE - 1):
            section = Section(heading, lines[start : start + _LINES_A_PAGE - 1])
            if sum(1 + len(each.lines) for each in (*pages[-1], section)) > _LINES_A_PAGE:
                pages.append([])
            pages[-1].append(section)
    for number, sections in enumerate(pages):
        yield replace(table, sections=sections, caption="Continued." if number else table.caption)


def render(tables: Sequence[Table], notes: Sequence[str]) -> str:
    parts = [r"% Needs \usepackage{booktabs,graphicx}."]
    labels = Slugs()
    for number, page in enumerate((page for table in tables for page in _pages(table)), 1):
        parts += [
            "\n".join(_table(page, labels.of(page.full_title))),
            *[r"\clearpage"] * (number % _FLOATS_AT_ONCE == 0),
        ]
    if notes:
        items = (rf"\item {_escaped(note)}" for note in notes)
        parts.append("\n".join((r"\begin{itemize}", *items, r"\end{itemize}")))
    return "\n\n".join(parts) + "\n"
