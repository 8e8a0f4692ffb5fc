"""What every reader returns: ids and labels at once, and samples that are read on demand."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lexatom.runtime.cluster import map_on_cluster
from lexatom.runtime.limits import require_memory
from lexatom.runtime.progress import track
from lexatom.types import Indices, Mask

Texts = NDArray[Any]
Result = TypeVar("Result")

_BATCH_ENTRIES = 2**21
_BATCH_ROWS = 4096

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How files became rows. The model file keeps it, so that new data is read the same way."""

    #: For images: "pixels", or the name of a network and a fingerprint of its weights.
    features: str | None = None
    fingerprint: str | None = None
    bands: tuple[int, ...] | None = None
    #: For a network: black and white in images of more than 8 bits.
    value_range: tuple[float, ...] | None = None
    #: 1 if images are read as lexatom 0.1 read them.
    version: int = 2
    #: Set when each row is an image.
    image_shape: tuple[int, ...] | None = None
    #: For tables: the names of the features, if there was a header.
    columns: tuple[str, ...] | None = None
    label_column: str | None = None
    #: For tables without a header: the places of the features, and then the number of columns.
    places: tuple[int, ...] | None = None
    #: For libsvm files: the index of the first feature.
    first_index: int | None = None
    #: Before any encoding.
    n_features: int | None = None
    #: What turns categories or a wide sparse matrix into rows. A file keeps it in the model.
    encoder: Any = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # A recipe may come from a file.
        texts = (self.features, self.fingerprint, self.label_column)
        counts = (*(self.bands or ()), *(self.image_shape or ()))
        is_valid = (
            all(isinstance(v, tuple | None) for v in (self.bands, self.image_shape, self.columns))
            and all(isinstance(text, str | None) for text in texts)
            and all(isinstance(name, str) for name in self.columns or ())
            and all(isinstance(count, Integral) and int(count) > 0 for count in counts)
            and all(0 <= place <= (self.places or ())[-1] for place in self.places or ())
            and self.first_index in (None, 0, 1)
            and self.version in (1, 2)
            and (self.value_range is None or _is_range(self.value_range))
            and (not self.image_shape or self.n_features in (None, math.prod(self.image_shape)))
        )
        if not is_valid:
            raise ValueError("its record of how the data was read is not consistent")

    @classmethod
    def restore(cls, fields: Mapping[str, Any]) -> Self:
        """The recipe that a file holds. Those of lexatom 0.1 have no version."""
        return cls(**{"version": 1, **fields, "encoder": None})

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The name of each value in a row, such as "plan = monthly" for a category."""
        if not self.columns or not hasattr(self.encoder, "categories"):
            return self.columns
        return tuple(
            name if values is None else f"{name} = {value}"
            for name, values in zip(self.columns, self.encoder.categories, strict=True)
            for value in ([""] if values is None else values)
        )


class Loaded(NamedTuple):
    """The rows of the samples that could be read, and why each other one could not."""

    rows: NDArray[Any]
    readable: Mask
    problems: Sequence[str] = ()

    def warn(self) -> Self:
        """Name each sample that could not be read."""
        for problem in self.problems:
            log.warning("%s", problem)
        return self


class Samples(Protocol):
    """Samples in some storage. A slice is cheap to make and to send to another process."""

    def __getitem__(self, part: slice) -> Self: ...

    def read(self) -> Loaded: ...

    def batch_size(self) -> int: ...


@dataclass(frozen=True)
class ArraySamples:
    """Samples in memory, along the first axis."""

    array: NDArray[Any]

    def __getitem__(self, part: slice) -> "ArraySamples":
        return ArraySamples(self.array[part])

    def read(self) -> Loaded:
        return Loaded(self.array.reshape(len(self.array), -1), np.ones(len(self.array), bool))

    def batch_size(self) -> int:
        return rows_per_batch(self.array[0].size)


@dataclass(frozen=True)
class Dataset:
    """Samples with their ids and labels. A label is text, and "" where there is none."""

    ids: Sequence[str] | range
    labels: Texts
    samples: Samples
    recipe: Recipe = field(default_factory=Recipe)
    #: Where a table's first empty feature cell is, for models that cannot take NaN.
    first_gap: str | None = None
    #: What to tell a user who needs labels, if none were found.
    label_hint: str = "Give labels with --labels FILE."
    #: The same text for samples that belong together, or "".
    groups: Texts | None = None
    #: The samples that lie in a folder such as ``test/``.
    is_test: Mask | None = None
    #: The names of the file's columns or variables.
    names: tuple[str, ...] = ()
    #: For tables: how to read each column that names the rows, and some rows' cells by column.
    id_columns: Mapping[str, Callable[[], list[str]]] = field(default_factory=dict)
    cells: Callable[[Sequence[int] | Indices], dict[str, list[str]]] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> "Dataset":
        """Some of the samples, without what only the whole has."""
        groups = None if self.groups is None else self.groups[part]
        parts = self.ids[part], self.labels[part], self.samples[part]
        return Dataset(*parts, self.recipe, self.first_gap, self.label_hint, groups)

    def batches(self, description: str) -> Iterator["Dataset"]:
        """Consecutive parts, each small enough to read at once."""
        size = self.samples.batch_size()
        for start in track(range(0, len(self), size), description):
            yield self[start : start + size]

    def read(self) -> Loaded:
        """Read every sample into memory, and name those that cannot be read."""
        if isinstance(self.samples, ArraySamples):
            return self.samples.read()
        rows, n_rows, readable = np.empty((0, 0)), 0, []
        for batch in self.batches("Reading"):
            part = batch.samples.read().warn()
            if len(part.rows):
                if not n_rows:
                    require_memory(len(self) * part.rows[0].nbytes, "Holding all the samples")
                    rows = np.empty((len(self), part.rows.shape[1]), part.rows.dtype)
                rows[n_rows : n_rows + len(part.rows)] = part.rows
                n_rows += len(part.rows)
            readable.append(part.readable)
        require_readable(mask := np.concatenate(readable))
        return Loaded(rows[:n_rows], mask)


def _is_range(ends: object) -> bool:
    return isinstance(ends, tuple) and len(ends) == 2 and 0 < ends[1] - ends[0] < math.inf


def require_readable(readable: Mask) -> None:
    """Refuse data of which nothing could be read."""
    if not readable.any():
        raise ValueError("None of the images could be read.")


def rows_per_batch(n_features: int) -> int:
    """How many rows make a batch of a few megabytes."""
    return max(1, min(_BATCH_ROWS, _BATCH_ENTRIES // n_features))


def no_labels(n_samples: int) -> Texts:
    """Blank labels that take no memory."""
    return np.broadcast_to(np.array(""), n_samples)


def map_batches(
    function: Callable[[Dataset, Loaded], Result],
    dataset: Dataset,
    description: str,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Read each batch and apply `function` to it, in order: here, or on a Dask cluster."""
    job, batches = partial(_apply, function), dataset.batches(description)
    outcomes = map_on_cluster(job, batches, scheduler) if scheduler else map(job, batches)
    any_readable = []
    for result, loaded in outcomes:
        any_readable.append(loaded.warn().readable.any())
        yield result
    require_readable(np.array(any_readable))


def _apply(function: Callable[[Dataset, Loaded], Result], batch: Dataset) -> tuple[Result, Loaded]:
    """The whole job for one batch. Its arguments and its result can cross between processes."""
    loaded = batch.samples.read()
    return function(batch, loaded), loaded._replace(rows=np.empty(0))
