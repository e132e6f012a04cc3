"""What a running job tells its user. Notes go to the `sertool` logger, bars to a terminal only."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("sertool")


def shows_bars() -> bool:
    return sys.stderr.isatty() and log.isEnabledFor(logging.INFO)


def bar(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    return tqdm(items, desc=description, disable=not shows_bars(), leave=False, dynamic_ncols=True, **options)
