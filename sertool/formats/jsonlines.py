"""JSON Lines, from files or stdin and to a file or stdout."""

import io
import json
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from sertool.errors import SertoolError, UsageError
from sertool.formats.atomic import PathLike, write_text
from sertool.formats.outputs import check_output

Row = dict[str, Any]
STDIN = Path("-")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# NaN is how pandas and Python write an empty cell.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))


def name_of(source: Path) -> str:
    return "stdin" if source == STDIN else str(source)


def is_empty_file(source: Path) -> bool:
    """A pipe has no size either, but is not known to be empty."""
    return source != STDIN and source.is_file() and not source.stat().st_size


def read_rows(sources: Sequence[Path], invalid_row: Row | None = None) -> Generator[tuple[Path, int, Row]]:
    """Yield (source, line number, row). No source, or `-`, means stdin. An empty source is an error.

    So is a malformed line, unless `invalid_row` is given to stand in for it.
    """
    return (item[:3] for item in read_rows_and_lines(sources, invalid_row))


def read_rows_and_lines(
    sources: Sequence[Path], invalid_row: Row | None = None
) -> Iterator[tuple[Path, int, Row, str]]:
    """As `read_rows`, with the text of each row."""
    for source in sources or [STDIN]:
        if source == STDIN and sys.stdin.isatty():
            raise UsageError("no input: name a file, or pipe rows in")
        empty = True
        with _opened(source) as lines:
            for number, line in enumerate(lines, 1):
                if line.isspace():
                    continue
                is_text = line.isascii() or not _UNDECODED_BYTE.search(line)
                if (not is_text and invalid_row is None) or (empty and "\0" in line):
                    hint = ". For audio on stdin, use `predict --stream`" * (source == STDIN)
                    raise SertoolError(f"{name_of(source)}: not UTF-8 text; expected JSON Lines{hint}")
                empty, row = False, _parse_object(line) if is_text else None
                if row is None and invalid_row is None:
                    raise SertoolError(f"{name_of(source)}:{number}: not a JSON object; expected one on each line")
                yield source, number, row or invalid_row or {}, line
        if empty:
            hint = "; did the command before this one fail?" if source == STDIN else ""
            raise SertoolError(f"{name_of(source)}: no rows{hint}")


@contextmanager
def _opened(source: Path) -> Iterator[TextIO]:
    """stdin through its own buffer, which a command may have peeked into."""
    lines = io.TextIOWrapper(sys.stdin.buffer if source == STDIN else source.open("rb"), "utf-8-sig", "surrogateescape")
    try:
        yield lines
    finally:
        lines.detach() if source == STDIN else lines.close()


def _parse_object(line: str) -> Row | None:
    try:
        row = _DECODER.decode(line)
    except ValueError, RecursionError:
        return None
    return row if isinstance(row, dict) else None


def to_line(row: Mapping[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


def write_rows(rows: Iterable[Mapping[str, Any]], output: PathLike | None = None) -> None:
    rows = iter(rows)
    if first := list(islice(rows, 1)):
        check_output(output, "predictions" if "prediction" in first[0] else "a manifest")
    write_text(map(to_line, chain(first, rows)), output)
