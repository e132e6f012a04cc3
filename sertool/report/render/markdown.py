"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from sertool.report.layout import Entry, Table
from sertool.report.text import printable

# Inline markup anywhere; a list at the start; and what would be turned into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~#@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_NUMBERED_LIST = re.compile(r"^(\d+)([.)] )")


def _escaped(text: str) -> str:
    return _NUMBERED_LIST.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))


def _entry(entry: Entry) -> str:
    if entry.words:
        return _escaped(entry.text)
    return str(entry._replace(text=f"**{entry.text}**") if entry.strong else entry)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(table: Table) -> Iterator[str]:
    yield f"## {_escaped(table.full_title)}\n"
    yield _row([_escaped(name) for name in (table.corner, *table.columns)])
    yield _row([":--", *["--:"] * len(table.columns)])
    for heading, lines in table.sections:
        if heading:
            yield _row([f"**{_escaped(heading)}**", *[""] * len(table.columns)])
        for line in lines:
            yield _row([_escaped(line.name), *map(_entry, line.entries)])
    if table.caption:
        yield f"\n{_escaped(table.caption)}"


def render(tables: Sequence[Table], notes: Sequence[str]) -> str:
    parts = ["\n".join(_table(table)) for table in tables]
    if notes:
        parts.append("## Notes\n\n" + "\n".join(f"- {_escaped(note)}" for note in notes))
    return "\n\n".join(parts) + "\n"
