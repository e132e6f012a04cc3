"""What an output may replace: an earlier output of its own kind, and nothing else."""

import os
from collections.abc import Iterable

from sertool.errors import UsageError
from sertool.formats.atomic import PathLike, output_file
from sertool.formats.signatures import detect_kind


def check_output(output: PathLike | None, kind: str, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before the work starts, an output that would destroy an input or a file of another kind."""
    path = output_file(output)
    if path is None or not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path}: is {'a folder' if path.is_dir() else 'not a regular file'}; name a file to write")
    status = path.stat()
    for source in (0, *inputs):  # 0 is stdin
        if os.path.exists(source) and os.path.samestat(status, os.stat(source)):  # noqa: PTH110, PTH116
            raise UsageError(f"{path}: is also an input; name another file to write")
    if not status.st_size:
        return
    advice = "name another file to write, or remove this one"
    if kind == "a manifest table":
        raise UsageError(f"{path}: exists, and may hold labels that were typed into it; {advice}")
    if (existing_kind := detect_kind(path)) != kind:
        content = existing_kind or "something else"
        raise UsageError(f"{path}: holds {content}, not {kind}; {advice}")
