"""Outputs that appear under their name only when they are complete."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sertool.errors import SertoolError, UsageError

PathLike = str | os.PathLike[str]  # what the Python API accepts


def output_file(output: PathLike | None) -> Path | None:
    """None for every way of asking for stdout."""
    return None if output is None or str(output) in ("-", "/dev/stdout") else Path(output)


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


@contextmanager
def atomic_path(output: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a private path to fill, which replaces `output` if the block succeeds.

    `durable` also survives a power cut. It costs a disk flush, too much for thousands of files that can be remade.
    """
    output.parent.mkdir(parents=True, exist_ok=True)
    final = output.resolve()
    if final.exists() and not final.is_file():
        raise UsageError(f"{output}: is not a regular file")
    draft = final.with_name(f".{final.name[:48]}.{os.urandom(4).hex()}.tmp")
    try:
        yield draft
        if final.exists():
            draft.chmod(final.stat().st_mode)
        if durable:
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        draft.replace(final)
    except OSError as error:
        if error.filename not in (None, str(draft)) or not error.errno:
            raise
        raise SertoolError(f"{output}: cannot write: {os.strerror(error.errno)}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(pieces: Iterable[str], output: PathLike | None) -> None:
    """Write UTF-8 to a file, or to stdout as each piece arrives.

    Bytes of a file name that are not UTF-8 come out as \\udcXX, which JSON reads back as the same name.
    """
    encoded = (piece.encode("utf-8", "backslashreplace") for piece in pieces)
    if not (path := output_file(output)):
        for piece in encoded:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
        return
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines(encoded)
