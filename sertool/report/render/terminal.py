"""Tables for a terminal or a cron mail. sertool's own words and rules are ASCII, so any locale can show them.

The columns are laid out here because rich's own tables shorten a figure that does not fit.
"""

import io
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sertool.report.layout import Entry, Table
from sertool.report.text import printable

_GAP = 2
_NAME_WIDTHS = 14, 34  # the least that a long name is wrapped to, and the most when the table must be split anyway
_WIDEST_HEADER = 22


def render(tables: Sequence[Table], notes: Sequence[str], width: int = 80, colour: bool = False) -> str:
    page = io.StringIO()
    width = max(width, _NAME_WIDTHS[1] + _GAP + _WIDEST_HEADER)
    console = Console(file=page, width=width, color_system="auto" if colour else None, force_terminal=colour)
    for table in tables:
        console.print(Text(printable(table.full_title), "bold"))
        if table.caption:
            console.print(Text(printable(table.caption), "dim"))
        for block in _blocks(table, console):
            console.print(Text("\n").join([Text(), *block]), soft_wrap=True)
        console.print()
    for note in notes:
        for number, line in enumerate(Text(printable(note)).wrap(console, width - 2)):
            console.print(Text("  " if number else "- ") + line, soft_wrap=True)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines()).rstrip() + "\n"


def _aligned(entries: Sequence[Entry]) -> list[Text]:
    """One column's cells, all of one width, with their decimal points in line."""
    asides = [f" {entry.aside}".replace(" ±", "+-").rstrip() for entry in entries]
    texts = [printable(entry.text) for entry in entries]
    left, right = max(map(cell_len, texts)), max(map(len, asides))
    return [
        Text.assemble((" " * (left - cell_len(text)) + text, "bold" * entry.strong), (aside.ljust(right), "dim"))
        for entry, text, aside in zip(entries, texts, asides, strict=True)
    ]


def _blocks(table: Table, console: Console) -> Iterator[list[Text]]:
    """Long names wrap. Columns that still do not fit go on to a further block, so that no figure is ever cut."""
    lines = [line for section in table.sections for line in section.lines]
    columns = [_aligned(entries) for entries in zip(*(line.entries for line in lines), strict=True)]
    headers = [printable(name) for name in table.columns]
    widths = [
        _GAP + max(cells[0].cell_len, min(cell_len(header), _WIDEST_HEADER))
        for header, cells in zip(headers, columns, strict=True)
    ]
    indent = _GAP * any(section.heading for section in table.sections)
    longest = max(len(table.corner), *(indent + cell_len(printable(line.name)) for line in lines))
    spare = console.width - sum(widths)
    side = min(longest, spare if spare >= min(longest, _NAME_WIDTHS[0]) else _NAME_WIDTHS[1])

    def wrapped(text: str, width: int) -> list[Text]:
        parts = list(Text(text).wrap(console, max(width, 2), overflow="fold"))
        for part in parts:
            part.rstrip()
        return parts

    def row(name: Text, cells: Sequence[Text], group: Sequence[int]) -> Text:
        padded = (Text(" " * (widths[at] - cell.cell_len)) + cell for at, cell in zip(group, cells, strict=False))
        return Text.assemble(name, " " * (side - name.cell_len), *padded)

    for group in _fitting(widths, console.width - side):
        heads = [wrapped(headers[at], widths[at] - _GAP) for at in group]
        block = [
            row(Text(table.corner * (up == 1)), [head[-up] if up <= len(head) else Text() for head in heads], group)
            for up in range(max(map(len, heads)), 0, -1)
        ]
        block.append(Text("-" * (side + sum(widths[at] for at in group)), "dim"))
        figures = zip(*(columns[at] for at in group), strict=True)
        for heading, members in table.sections:
            block += wrapped(printable(heading), console.width) if heading else []
            for line in members:
                first, *rest = (Text(" " * indent) + part for part in wrapped(printable(line.name), side - indent))
                block += [row(first, next(figures), group), *rest]
        yield block


def _fitting(widths: Sequence[int], room: int) -> Iterator[list[int]]:
    group: list[int] = []
    for column, width in enumerate(widths):
        if group and sum(widths[at] for at in group) + width > room:
            yield group
            group = []
        group.append(column)
    yield group
