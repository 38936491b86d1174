"""Where downloads are kept."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch


@contextmanager
def downloading(what: str, cure: str) -> Iterator[Path]:
    """Yield the cache folder, and explain a download that fails."""
    folder = Path(os.environ.get("SCDYNGFN_CACHE") or pooch.os_cache("scdyngfn"))
    try:
        yield folder
    except OSError as error:
        raise OSError(
            f"{what} is not in {folder} and could not be downloaded. Check the network, or {cure}."
        ) from error
