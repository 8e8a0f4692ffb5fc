"""Columns of Arrow text, judged by their bytes. That is far faster than a look at each cell."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_MAX_HASHED_BYTES = 128
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing.


class LazyTexts(Sequence[str]):
    """Cells that become Python strings only when they are asked for."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        self.cells = cells.combine_chunks()

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, part: Any) -> Any:
        return self.cells[part].tolist() if isinstance(part, slice) else self.cells[part].as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells.to_numpy(zero_copy_only=False))


def holds(cells: Any, part: bytes) -> bool:
    """Whether any cell may hold these bytes."""
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    return any(buffer is not None and part in buffer.to_pybytes() for buffer in buffers)


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without outer spaces, and null where it is blank."""
    content, bounds = _bytes(cells)
    if len(content) and content.min() <= ord(" "):
        firsts, lasts = (content.take(ends, mode="clip") for ends in (bounds[:-1], bounds[1:] - 1))
        if min(firsts.min(), lasts.min()) <= ord(" "):
            bounds = _bytes(cells := pc.utf8_trim_whitespace(cells))[1]
    is_filled = bounds[:-1] != bounds[1:]
    return cells if is_filled.all() else pc.if_else(is_filled, cells, None)


def are_plain_names(cells: pa.ChunkedArray) -> bool:
    """Whether all cells surely differ, and are printable ASCII without blanks or apostrophes."""
    width = 8 * -(-(pc.max(pc.binary_length(cells)).as_py() or 0) // 8)
    if cells.null_count or not 0 < width <= _MAX_HASHED_BYTES or holds(cells, b"'"):
        return False
    hashes = []
    for chunk in filter(len, pc.ascii_rpad(cells, width).chunks):
        if (content := _bytes(chunk)[0]).min() < ord(" ") or content.max() > ord("~"):
            return False
        hashes.append(mixed := np.zeros(len(chunk), np.uint64))
        for words in content.view(np.uint64).reshape(len(chunk), -1).T:
            mixed[:] = (mixed ^ (mixed >> 32) ^ words) * _MIXER
    return bool(np.diff(np.sort(np.concatenate(hashes))).all())


def _bytes(cells: pa.Array) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
    """The bytes of all cells, negative beyond ASCII, and the bounds of each cell among them."""
    _, offsets, content = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return np.frombuffer(content or b"", np.int8)[bounds[0] : bounds[-1]], bounds - bounds[0]
