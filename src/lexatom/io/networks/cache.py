"""Embeddings on disk, by file content and network. SQLite keeps it whole through a kill."""

import hashlib
import logging
import sqlite3
from functools import cache
from importlib.metadata import distributions
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from lexatom import __version__
from lexatom.io.dataset import Recipe
from lexatom.io.networks.precision import allowed_precisions
from lexatom.runtime.installation import cache_folder
from lexatom.types import Floats

log = logging.getLogger(__name__)


class EmbeddingCache:
    """The vectors that are made by one recipe. Use it in a ``with`` block.

    A vector's key covers the file's content, the network's files, the bands, the scale, the
    precision and the software. A cache that cannot be used costs time but stops nothing.
    """

    def __init__(self, recipe: Recipe) -> None:
        settings = recipe.fingerprint, recipe.bands, recipe.value_range, recipe.version
        self.settings = repr((settings, _software())).encode()
        self.precisions = allowed_precisions(recipe.version)
        self.path = cache_folder() / "embeddings.sqlite"
        self.database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.database is not None:
            self.database.close()

    def key(self, content: bytes) -> bytes:
        """The key of the image file with this content, but for the precision."""
        digest = hashlib.sha256(self.settings + b"\0")
        digest.update(content)
        return digest.digest()

    def get(self, key: bytes) -> Floats | None:
        """The most precise vector under `key`, if there is one in a precision that is allowed."""
        for precision in self.precisions:
            query = "SELECT vector FROM vectors WHERE key = ?"
            if found := self._run(query, [key + precision.encode()]):
                return np.frombuffer(found[0], "<f4")
        return None

    def put(self, vectors: dict[bytes, Floats], precision: str) -> None:
        """Store vectors, all or none."""
        rows = [(key + precision.encode(), v.astype("<f4").tobytes()) for key, v in vectors.items()]
        if rows:
            places = ", ".join(["(?, ?)"] * len(rows))
            self._run(f"REPLACE INTO vectors VALUES {places}", list(chain(*rows)))

    def _run(self, statement: str, values: list[bytes]) -> Any:
        try:
            if self.database is None:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.database = sqlite3.connect(self.path, timeout=30, isolation_level=None)
                self.database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
                )
            return self.database.execute(statement, values).fetchone()
        except (OSError, sqlite3.Error):
            _warn_once(self.path)
            return None


@cache
def _warn_once(path: Path) -> None:
    log.warning("Embeddings are not cached: %s is damaged or cannot be written.", path)


@cache
def _software() -> list[str]:
    """The versions of what decodes, resizes and embeds. Looking them up imports nothing."""
    names = "pillow", "pillow-heif", "imagecodecs", "tifffile", "torch", "transformers", "timm"
    return [__version__, *(each.version for name in names for each in distributions(name=name))]
