import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from sertool.cli.options import Backbone, Quiet, paths_from_stdin, stdin_holds_rows


def command(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE|METHOD",
            help="Any file that sertool writes, `builtin`, a method, or `methods`. Default: stdin.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    backbone: Backbone = None,
    quiet: Quiet = False,
) -> None:
    """Show what a file holds, or a method's settings.

    \b
    Examples:
      sertool info model.safetensors
      sertool info methods
      sertool info mldg --backbone resnet18
    """
    from sertool.formats.atomic import write_text
    from sertool.formats.jsonlines import to_line
    from sertool.steps.info import info, method_info

    if subject is None or subject == "-":
        descriptions = _from_stdin()
    elif subject.isalnum() and subject != "builtin" and not Path(subject).is_file():
        descriptions = [method_info(subject, backbone)]
    else:
        descriptions = [info(subject)]
    for described in descriptions:
        write_text([to_line(described)] if as_json else _outline(described), None)


def _from_stdin() -> list[dict[str, Any]]:
    """Rows, or the paths of binary files."""
    import shutil
    from tempfile import TemporaryDirectory

    from sertool.steps.info import info

    if not stdin_holds_rows():
        return [info(path) for path in paths_from_stdin("file")]
    with TemporaryDirectory() as folder, Path(folder, "stdin").open("wb") as copy:  # rows are read twice
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        return [info(copy.name)]


def _outline(described: dict[str, Any], indent: str = "") -> Iterator[str]:
    width = min(max(map(len, described), default=0), 24)
    for name, value in described.items():
        nested = isinstance(value, dict)
        text = "" if nested else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        line = f"{indent}{name:<{width}}  {text}".rstrip()
        yield "".join(character if character.isprintable() else "?" for character in line) + "\n"
        if nested:
            yield from _outline(value, indent + "  ")
