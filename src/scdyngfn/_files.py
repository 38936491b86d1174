"""Write a file whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` if no error is raised."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    with TemporaryDirectory(prefix=".scdyngfn-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
