"""An open corpus, from its publisher to a complete folder in the cache."""

import shutil
from pathlib import Path

from sertool.audio.files import find_audio_files
from sertool.corpora.archives import BadArchive, unpack
from sertool.corpora.catalogue import Corpus
from sertool.corpora.known.publishers import SOURCES, Listing
from sertool.corpora.known.transfer import Downloader, Remote
from sertool.corpora.missing_audio import is_lfs_pointer
from sertool.errors import SertoolError
from sertool.progress import log


def download(corpus: Corpus, mirror: str | None, draft: Path) -> None:
    downloader = Downloader(corpus.name, mirror, corpus.elsewhere)
    log.info("%s: downloading. Licence: %s. Please cite %s.", corpus.name, corpus.licence, corpus.citation)
    scratch = draft / ".downloads"
    source = SOURCES[corpus.name]
    remotes = _read_listing(source, downloader, scratch) if isinstance(source, Listing) else source
    if remotes[0].name.endswith(".zip"):
        for remote, archive in zip(remotes, downloader.download(remotes, scratch), strict=True):
            try:
                unpack(archive, draft / archive.stem)
            except BadArchive as error:
                archive.unlink()
                raise SertoolError(f"{remote.url}: {error.cause}") from None
    else:
        downloader.download(remotes, draft / "audio")
    found = len(
        {take for path in find_audio_files(draft) if (take := corpus.grammar(path)) and not is_lfs_pointer(path)}
    )
    if found < (expected := corpus.clips - corpus.unlisted):
        raise SertoolError(
            f"{corpus.name}: the download has {found} of its {expected} clips; to use it as it is: --from {draft}"
        )
    shutil.rmtree(scratch)


def _read_listing(listing: Listing, downloader: Downloader, scratch: Path) -> list[Remote]:
    (path,) = downloader.download([listing.remote], scratch)
    try:
        remotes = listing.parse(path.read_bytes())
    except ValueError, LookupError, TypeError, AttributeError:
        remotes = []
    if not remotes:
        raise SertoolError(f"{listing.remote.url}: not the list of files that sertool expects; use --mirror or --from")
    return list({remote.name: remote for remote in remotes}.values())
