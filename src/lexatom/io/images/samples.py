"""Image files as rows: their pixels, or their features from a pretrained network."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from lexatom.io.dataset import Loaded, Recipe, rows_per_batch
from lexatom.io.formats import UNREAD_IMAGE_SUFFIXES
from lexatom.io.images import version1
from lexatom.io.images.decoder import decode_image, quiet_decoders
from lexatom.io.images.pixels import Pixels, choose_bands, conform, shades
from lexatom.io.messages import reading
from lexatom.io.networks.cache import EmbeddingCache
from lexatom.io.networks.loading import load_network
from lexatom.io.networks.network import Keyed, Network
from lexatom.runtime.threads import count_threads, map_chunks
from lexatom.types import Floats

Result = TypeVar("Result")

_PIXEL_BATCH = 512
# For each core, and in all. Cores idle at the end of a batch, and an interruption loses one.
_NETWORK_SHARE, _NETWORK_BATCH = 64, 1024
_HASHED_TOGETHER = 32


@dataclass(frozen=True)
class ImageSamples:
    """Image files, turned into rows by a recipe."""

    folder: Path
    names: Sequence[str]
    recipe: Recipe
    #: Whether the user has left the choice between pixels and the network open.
    is_undecided: bool = False

    def __getitem__(self, part: slice) -> "ImageSamples":
        return replace(self, names=self.names[part])

    def batch_size(self) -> int:
        if self.recipe.image_shape is None:
            return min(_NETWORK_SHARE * count_threads(None), _NETWORK_BATCH)
        return min(_PIXEL_BATCH, rows_per_batch(math.prod(self.recipe.image_shape)))

    def read(self) -> Loaded:
        self.folder.stat()  # A folder that has gone is an error, not many unreadable images.
        problems: list[str] = []
        if (shape := self.recipe.image_shape) is None:
            rows = self._embeddings(problems)
        else:
            rows = dict(self.each(partial(self._pixel_row, shape), problems))
        readable = np.array([name in rows for name in self.names])
        return Loaded(np.array([rows[n] for n in self.names if n in rows]), readable, problems)

    def decode(self, content: bytes, side: int | None = None) -> Pixels:
        """The chosen bands of an image file, which may come reduced towards `side` pixels."""
        bands = self.recipe.bands
        if self.recipe.version == 1:
            return choose_bands(version1.decode_image(content), bands)
        return choose_bands(decode_image(content, every_band=bool(bands), side=side), bands)

    def each(
        self, convert: Callable[[bytes], Result], problems: list[str]
    ) -> list[tuple[str, Result]]:
        """Convert the content of each file. A failure is added to `problems`, and skipped."""
        with quiet_decoders():
            return list(self._convert(convert, problems))

    def _convert(
        self, convert: Callable[[bytes], Result], problems: list[str]
    ) -> Iterator[tuple[str, Result]]:
        for name in self.names:
            try:
                with reading(name, "image"):
                    if name.lower().endswith(UNREAD_IMAGE_SUFFIXES):
                        raise ValueError("its format is not read; convert it to JPEG or TIFF")
                    result = convert((self.folder / name).read_bytes())
            except ValueError as error:
                problems.append(str(error))
            else:
                yield name, result

    def _pixel_row(self, shape: tuple[int, ...], content: bytes) -> Floats:
        return conform(self.decode(content, max(shape[:2])), shape).ravel()

    def _embeddings(self, problems: list[str]) -> dict[str, Floats]:
        """Each content that the cache lacks goes through the network once."""
        with EmbeddingCache(self.recipe) as cache:
            keys = self._keys(cache.key, problems)
            vectors = {key: v for key in set(keys.values()) if (v := cache.get(key)) is not None}
            new = {key: name for name, key in keys.items() if key not in vectors}
            if new:
                network = load_network(self.recipe)
                fresh = replace(self, names=list(new.values()))._embed(network, cache.key)
                cache.put(fresh, network.precision)
                vectors |= fresh
                failed = [name for name, key in keys.items() if key not in vectors]
                replace(self, names=failed).each(partial(self._network_input, network), problems)
        return {name: vectors[key] for name, key in keys.items() if key in vectors}

    def _keys(self, key: Callable[[bytes], bytes], problems: list[str]) -> dict[str, bytes]:
        """One core could not hash large photographs as fast as a GPU embeds them."""

        def hashed(chunk: slice) -> list[tuple[str, bytes]]:
            return list(self[chunk]._convert(key, problems))

        return dict(chain(*map_chunks(hashed, len(self.names), _HASHED_TOGETHER)))

    def _embed(self, network: Network, key: Callable[[bytes], bytes]) -> Keyed:
        def prepare(content: bytes) -> tuple[bytes, Floats]:
            return key(content), self._network_input(network, content)

        def decode(chunk: slice) -> Keyed:
            return dict(found for _, found in self[chunk]._convert(prepare, []))

        with quiet_decoders():
            return network.embed_all(decode, len(self.names))

    def _network_input(self, network: Network, content: bytes) -> Floats:
        size, resample = network.preprocessing.size, network.preprocessing.resample
        pixels = self.decode(content, max(size))
        if self.recipe.version == 1:
            return version1.shades(pixels, (*size, 3))
        return shades(pixels, self.recipe.value_range, (*size, 3), resample)
