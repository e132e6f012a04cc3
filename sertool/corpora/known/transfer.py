"""Files over HTTP: resumed, retried, and given their name only once they match their checksum."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from sertool.audio.files import LFS_POINTER
from sertool.errors import SertoolError, UsageError
from sertool.progress import bar

CONNECTIONS = 4  # the TESS server drops connections at 16
ATTEMPTS = 5  # in a row, with no new bytes
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 120
UNSIZED_LIMIT = 4 << 30  # harper is 2.6 GB before compression
_TIMEOUT_SECONDS = (15, 60)
_BUSY = frozenset({408, 429, 500, 502, 503, 504})


@dataclass(frozen=True)
class Remote:
    url: str
    name: str
    size: int | None = None
    checksum: str | None = None  # such as "md5:9d21..."


class _Setback(Exception):
    """A failure that another attempt may get past."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class Downloader:
    def __init__(self, title: str, mirror: str | None, advice: str | None = None) -> None:
        if mirror and not mirror.startswith(("http://", "https://")):
            raise UsageError(f"mirror {mirror!r}: expected an http:// or https:// address; --from reads a folder")
        self._title, self._mirror = title, mirror
        self._advice = advice or "run again later, or use --mirror or --from"
        self._thread = threading.local()

    def download(self, remotes: Sequence[Remote], folder: Path) -> list[Path]:
        """Bring files into a folder. What an earlier call left there is checked and kept."""
        for remote in remotes:
            if Path(remote.name).name != remote.name or remote.name.startswith(".") or not remote.name.isprintable():
                raise SertoolError(f"{remote.url}: the server gave it an unsafe name, {remote.name!r}")
        folder.mkdir(parents=True, exist_ok=True)
        stop = threading.Event()
        total = sum(remote.size or 0 for remote in remotes) or None
        with bar(None, self._title, total=total, unit="B", unit_scale=True) as progress:

            def bring(remote: Remote) -> Path:
                if not hasattr(self._thread, "session"):
                    self._thread.session = requests.Session()
                    self._thread.session.headers["User-Agent"] = (
                        f"sertool/{version('sertool')}"  # Zenodo blocks requests' own
                    )
                transfer = _Transfer(remote, self._address(remote.url), folder, progress.update, stop)
                try:
                    return transfer.finish(self._thread.session)
                except SertoolError as error:
                    raise SertoolError(f"{error}; {self._advice}") from None

            with ThreadPoolExecutor(CONNECTIONS) as pool:
                try:
                    return list(pool.map(bring, remotes, buffersize=8 * CONNECTIONS))
                finally:
                    stop.set()

    def _address(self, url: str) -> str:
        return f"{self._mirror.rstrip('/')}/{url.partition('://')[2]}" if self._mirror else url


class _Transfer:
    def __init__(
        self, remote: Remote, url: str, folder: Path, advance: Callable[[int], object], stop: threading.Event
    ) -> None:
        self.remote, self.url, self.advance, self.stop = remote, url, advance, stop
        self.final, self.part = folder / remote.name, folder / f".{remote.name}.part"
        self.shown = 0

    def finish(self, session: requests.Session) -> Path:
        if self.remote.checksum and self.final.exists() and self._matches(self.final):
            self._show(self.final.stat().st_size)
            return self.final
        failures = furthest = 0
        while True:
            try:
                self._attempt(session)
                return self.part.replace(self.final)
            except _Setback as setback:
                held = self._resumable_bytes()
                failures, furthest = (1, held) if held > furthest else (failures + 1, furthest)
                if setback.wait > LONGEST_WAIT_SECONDS:
                    raise self._error(f"{setback}; the server asks for a wait of {setback.wait:.0f} s") from None
                wait = max(setback.wait, FIRST_WAIT_SECONDS * 2 ** (failures - 1))
                if failures == ATTEMPTS or self.stop.wait(wait):
                    raise self._error(f"{setback}; gave up after {ATTEMPTS} attempts") from None

    def _attempt(self, session: requests.Session) -> None:
        held = self._resumable_bytes()
        if not held or held != self.remote.size:
            try:
                held = self._request(session, held)
            except requests.Timeout:
                raise _Setback("no answer in time") from None
            except requests.exceptions.ChunkedEncodingError:
                raise _Setback("the connection was cut") from None
            except requests.exceptions.SSLError as error:
                raise _Setback(f"no secure connection ({_root_cause(error)})") from None
            except requests.ConnectionError as error:
                raise _Setback(f"no connection ({_root_cause(error)})") from None
            except requests.RequestException as error:
                raise self._error(str(error)) from None
        if self._matches(self.part):
            return
        self.part.unlink()
        if held:
            raise _Setback("the resumed file does not match its checksum")
        raise self._error(f"does not match its checksum, {self.remote.checksum}, and was discarded")

    def _request(self, session: requests.Session, held: int) -> int:
        """Complete the partial file. Returns how many of its old bytes were kept."""
        if self.stop.is_set():
            raise _Setback("stopped")
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        with session.get(self.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
            self._check_status(reply, held)
            kept = written = held if reply.status_code == 206 else 0  # a server may ignore Range
            limit = self.remote.size or UNSIZED_LIMIT
            blocks = reply.iter_content(1 << 16)
            if impostor := _impostor(head := next(blocks, b"")):
                raise self._error(f"the server sent {impostor} in place of the file")
            with self.part.open("ab" if kept else "wb") as file:
                for block in chain([head], blocks):
                    if self.stop.is_set():
                        raise _Setback("stopped")
                    written += len(block)
                    if written > limit:
                        self.part.unlink()
                        raise self._error(f"the server sent more than the {limit} bytes expected")
                    file.write(block)
                    self._show(written)
            # With no stated length, a cut looks like the end of the file.
            if written < (self.remote.size or 0) and "Content-Length" not in reply.headers:
                raise _Setback("the connection was cut")
        return kept

    def _check_status(self, reply: requests.Response, held: int) -> None:
        status = f"HTTP {reply.status_code} {reply.reason}"
        if reply.history:
            status += f" after a redirect to {urlsplit(reply.url).netloc}"
        if reply.status_code in _BUSY:
            try:
                wait = Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
            except InvalidHeader:
                wait = 0
            raise _Setback(status, wait)
        wrong_part = reply.status_code == 206 and not reply.headers.get("Content-Range", "").startswith(
            f"bytes {held}-"
        )
        if wrong_part or reply.status_code == 416:
            self.part.unlink(missing_ok=True)
            raise _Setback("the server could not resume the file")
        if reply.status_code not in (200, 206):
            raise self._error(status)

    def _resumable_bytes(self) -> int:
        """Only a checksum can show that two pieces came from one file, so without one nothing is resumed."""
        return self.part.stat().st_size if self.remote.checksum and self.part.exists() else 0

    def _matches(self, path: Path) -> bool:
        if self.remote.checksum is None:
            return True
        algorithm, _, expected = self.remote.checksum.partition(":")
        with path.open("rb") as file:
            return (
                hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest() == expected
            )

    def _show(self, written: int) -> None:
        self.advance(written - self.shown)
        self.shown = written

    def _error(self, cause: str) -> SertoolError:
        return SertoolError(f"{self.url}: {cause}")


def _impostor(head: bytes) -> str | None:
    """What servers send with status 200 when a login, a block or a quota stands in the way."""
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "a web page"
    return "a Git LFS pointer" if head.startswith(LFS_POINTER) else None


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return getattr(error, "strerror", None) or str(error)
