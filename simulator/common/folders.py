"""Where data sets and caches live."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("LINKSIM_CACHE") or platformdirs.user_cache_dir("linksim")).expanduser().absolute()


def data_folder() -> Path:
    return Path(os.environ.get("LINKSIM_DATA") or cache_folder()).expanduser().absolute()
