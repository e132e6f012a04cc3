"""Where sertool keeps what it can download or compute again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SERTOOL_CACHE") or user_cache_path("sertool")).absolute()
