"""The package's logger. ``logging.getLogger("scdyngfn").setLevel("WARNING")`` quietens it."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable

logger = logging.getLogger("scdyngfn")


class _Console(logging.Handler):
    """Print as scanpy does, unless the application has set up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:
            prefix = "WARNING: " if record.levelno >= logging.WARNING else ""
            print(prefix + record.getMessage(), file=sys.stdout if "ipykernel" in sys.modules else sys.stderr)


logger.addHandler(_Console())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def some(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more
