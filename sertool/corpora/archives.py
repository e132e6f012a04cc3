"""Zip and tar files, unpacked without trusting them."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple

from sertool.errors import SertoolError
from sertool.progress import bar

MOST_MEMBERS = 1_000_000
MOST_GROWTH = 50  # audio packs to about half its size
ALWAYS_ALLOWED_BYTES = 256 << 20


class BadArchive(SertoolError):
    def __init__(self, archive: Path, cause: str) -> None:
        super().__init__(f"{archive}: {cause}")
        self.cause = cause


class _Member(NamedTuple):
    name: str
    size: int
    is_plain_file: bool
    open: Callable[[], Any]


def unpack(archive: Path, folder: Path) -> None:
    """Fill a new folder with the archive's files. A failure leaves no folder."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        _write_members(archive, folder)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(
            error, zipfile.BadZipFile | tarfile.TarError | zlib.error | lzma.LZMAError | BadGzipFile | EOFError
        ):
            raise BadArchive(
                archive, f"damaged, or not an archive ({str(error).splitlines()[0].rstrip(':')})"
            ) from None
        if isinstance(error, RuntimeError):  # how zipfile reports a password or a compression method it lacks
            raise BadArchive(
                archive, "is encrypted or oddly compressed; unpack it, and give --from the folder"
            ) from None
        raise


def _write_members(archive: Path, folder: Path) -> None:
    allowed = max(ALWAYS_ALLOWED_BYTES, MOST_GROWTH * archive.stat().st_size)
    free = shutil.disk_usage(folder).free
    total = 0
    with archive.open("rb") as file:
        members = _zip_members(file) if archive.suffix.lower() == ".zip" else _tar_members(file)
        for number, member in enumerate(bar(members, f"unpacking {archive.name}", unit=" files"), 1):
            total += member.size
            name = PureWindowsPath(member.name)  # reads both kinds of separator, and drive letters
            if name.anchor or ".." in name.parts or not name.parts:
                raise BadArchive(archive, f"refused: {member.name!r} would be written outside its folder")
            if not member.is_plain_file:
                raise BadArchive(archive, f"refused: {member.name!r} is a link or a device, not a file")
            if total > allowed or number > MOST_MEMBERS:
                raise BadArchive(archive, f"refused: unpacks to over {allowed >> 20} MiB or {MOST_MEMBERS} files")
            if total > free:
                raise SertoolError(f"{folder}: no room to unpack {archive.name}; set SERTOOL_CACHE to a larger disk")
            target = folder.joinpath(*name.parts)
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with member.open() as packed, target.open("xb") as written:
                    shutil.copyfileobj(packed, written)
            except FileExistsError, NotADirectoryError:
                raise BadArchive(archive, f"refused: {member.name!r} would overwrite another of its files") from None


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.filename.endswith(("/", "\\")):
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                yield _Member(entry.filename, entry.file_size, not is_link, partial(archive.open, entry))


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=file) as archive:
        for entry in archive:
            if not entry.isdir():
                yield _Member(entry.name, entry.size, entry.isfile(), partial(archive.extractfile, entry))
        archive.fileobj.read(1 << 20)  # gzip checks its CRC only at the end of the stream
