"""Variants of one sample, such as augmented images: too far apart to be told by any one cluster.

They show in the set as a whole, since many rows have a step in the distances to their neighbours
where their variants end.
"""

import numpy as np
from scipy import sparse

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.solvers.rows import drawn
from lexatom.types import Floats, Indices

_MOST_VARIANTS, _PROBES = 32, 192
_FEWEST_ROWS = 30
_LARGEST_STEP = 12.0  # In usual steps, so that a few very close pairs do not speak for the set.
# In usual steps: what is high in the set and for one row, and the excess that the set needs.
# Thirty sets of images, embeddings and tables mostly had one near -1; tweets, which repeat, near 0.
_HIGH, _HIGH_FOR_A_ROW, _EXCESS = 2.0, 1.5, 0.25

_FREQUENCIES, _QUANTILES = 6, np.linspace(0.08, 0.88, 8)
_MOST_SIDE, _BLOCK_IMAGES = 64, 256
_LEAST_SHARE = 0.1  # Colours that vary less than this, beside the grey, are noise.


def link_variants(rows: Floats, n_classes: int) -> tuple[Indices, Indices]:
    """Both ends of each link between variants. There is none unless many rows have some.

    Among independent rows in m dimensions, k times the logarithm of the step from the k-th
    neighbour to the next is exponential with mean 1 / m, whatever k is.
    """
    nothing = np.empty(0, np.intp)
    # A step that comes after a third of a class is more likely the end of that class.
    n_most = min(_MOST_VARIANTS, len(rows) // (3 * max(n_classes, 3)) - 1)
    if len(rows) < _FEWEST_ROWS or n_most < 1:
        return nothing, nothing
    n_ranks = max(2 * n_most + 1, 9)
    steps = _steps(nearest_neighbours(rows, n_ranks + 2, drawn(rows, _PROBES))[1][:, 1:])
    usual = steps[:, n_most:].mean()
    profile = np.minimum(steps, _LARGEST_STEP * usual * np.arange(1, n_ranks + 1)).mean(axis=0)
    excess = np.cumsum(profile[:n_most] - _HIGH * usual)
    if excess.max() <= _EXCESS * usual:
        return nothing, nothing
    n_variants = int(excess.argmax()) + 1
    nearest, squares = nearest_neighbours(rows, n_variants + 1)
    high = max(_HIGH_FOR_A_ROW * usual, profile[:n_variants].mean() / 2)
    own = np.cumsum(_steps(squares) - high, axis=1)
    starts, ranks = np.nonzero(np.arange(own.shape[1]) <= own.argmax(axis=1)[:, None])
    ends, shape = (starts, nearest[starts, ranks]), (len(rows), len(rows))
    links = sparse.csr_array((np.ones(len(starts), np.int16), ends), shape)
    links = links * links.T
    # One stray link would chain two families, so its ends must share half of their other ones.
    sizes, shared = links.sum(axis=1), (links + links * (links @ links)).tocoo()
    these, those = shared.coords
    kept = 2 * shared.data >= np.minimum(sizes[these], sizes[those])
    return these[kept], those[kept]


def _steps(squares: Floats) -> Floats:
    return np.diff(np.log(squares + 1e-6), axis=1) / 2 * np.arange(1, squares.shape[1])


def describe_images(samples: Floats, chosen: Indices, image_shape: tuple[int, ...]) -> Floats:
    """Rows that flips, quarter turns and exposure leave alone, and other small changes nearly.

    They hold the quantiles and the slowest Fourier amplitudes of the grey and of the colours.
    """
    images = samples.reshape(len(samples), *image_shape[:2], -1)
    stride = -(-max(image_shape[:2]) // _MOST_SIDE)
    blocks = np.array_split(chosen, -(-len(chosen) // _BLOCK_IMAGES))
    described = [_invariants(images[block, ::stride, ::stride, :3]) for block in blocks]
    parts = []
    for part in map(np.concatenate, zip(*described, strict=True)):
        part -= part.mean(axis=0)
        spreads = np.sqrt(np.mean(part**2, axis=0).sum(axis=1, keepdims=True))
        parts.append(part / np.maximum(spreads, _LEAST_SHARE * spreads[0] + 1e-9))
    return np.hstack([part.reshape(len(chosen), -1) for part in parts]).astype(np.float32)


def _invariants(images: Floats) -> tuple[Floats, Floats]:
    """The quantiles and the amplitudes, by image and plane. Borders are often padding."""
    channels = np.moveaxis(np.nan_to_num(images), 3, 1).astype(np.float32, order="C")
    planes = np.concatenate([channels.mean(axis=1, keepdims=True), np.diff(channels, axis=1)], 1)
    n_images, n_planes, height, width = planes.shape
    middle = planes[..., height // 8 : height - height // 8, width // 8 : width - width // 8]
    values = np.sort(middle.reshape(n_images, n_planes, -1))
    quantiles = values[..., (_QUANTILES * values.shape[2]).astype(int)]
    scales = np.abs(values[:, :1]).mean(axis=2, keepdims=True) + 1e-30
    down, across = _waves(height), _waves(width)[_FREQUENCIES - 1 :]
    window = np.outer(down[_FREQUENCIES - 1].real, across[0].real)
    planes -= np.tensordot(planes, window, 2)[..., None, None]
    amplitudes = np.abs(down @ (planes @ across.T))
    folded = amplitudes[:, :, _FREQUENCIES - 1 :] + amplitudes[:, :, _FREQUENCIES - 1 :: -1]
    roots = np.sqrt(folded / scales[..., None])
    # A quarter turn swaps the two axes.
    is_lower = np.tri(_FREQUENCIES, dtype=bool)
    spectrum = np.where(is_lower, roots + roots.mT, np.abs(roots - roots.mT))
    return quantiles / scales, spectrum.reshape(n_images, n_planes, -1)


def _waves(length: int) -> Floats:
    """The slowest waves, from the most negative frequency on, under a sine window of sum 1."""
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    frequencies = np.arange(1 - _FREQUENCIES, _FREQUENCIES)
    waves = np.exp(2j * np.pi * np.outer(frequencies, np.arange(length)) / length)
    return (waves * window / window.sum()).astype(np.complex64)
