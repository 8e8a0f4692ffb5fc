"""What a report is about: a model, its data, and what `review` found."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lexatom.io.dataset import Dataset, Loaded, Texts
from lexatom.io.labels.text import as_texts
from lexatom.models.record import find
from lexatom.repair.estimator import CorruptionRepair
from lexatom.report.layout import choose_mapped
from lexatom.report.style import MUTED, class_colours
from lexatom.report.thumbnails import Profiles, data_uri, has_pictures, row_pictures, thumbnails
from lexatom.trust.access import checksums, first_step, unwrap
from lexatom.trust.review import Review
from lexatom.types import Indices, Mask


class Tile(NamedTuple):
    """A sample as the page shows it."""

    name: str
    label: str
    is_given: bool
    #: A data URI, or "" if the file can no longer be read.
    picture: str


class Subject:
    """Samples are numbered among those that could be read, as in `loaded.rows` and `review`."""

    def __init__(self, model: Any, dataset: Dataset, loaded: Loaded, review: Review) -> None:
        self.model, self.dataset, self.review, self.rows = model, dataset, review, loaded.rows
        self.places = np.flatnonzero(loaded.readable)
        #: `seen` is what the classifier at the end of a Pipeline gets in place of `rows`.
        self.classifier, self.seen = unwrap(model, loaded.rows)
        self.labels: Texts = np.array(as_texts(review.label))
        self.is_given: Mask = review.source == "given"
        #: The samples whose confidence and novelty matter: those without a label, or else all.
        self.is_open: Mask = ~self.is_given | self.is_given.all()
        #: The samples that stand for all, wherever the work would grow with their number.
        self.mapped = choose_mapped(self.labels)
        self.classes = as_texts(review.classes)
        self._colours = dict(zip(self.classes, class_colours(len(self.classes)), strict=True))

    @cached_property
    def profiles(self) -> Profiles | None:
        """How rows are drawn, unless they are images."""
        if has_pictures(self.dataset):
            return None
        names = self.dataset.recipe.feature_names
        return Profiles(self.rows[self.mapped].astype(float), self.labels[self.mapped], names)

    @cached_property
    def repair(self) -> Any:
        """The `CorruptionRepair` that acts on `rows`, if the model starts with one."""
        first = first_step(self.model)
        repair = getattr(getattr(first, "estimator_", first), "repair_", first)
        return repair if isinstance(repair, CorruptionRepair) else None

    def mended(self, samples: Indices) -> NDArray[Any]:
        """These rows, after any repair."""
        rows = self.rows[samples]
        return rows if self.repair is None else np.reshape(self.repair.transform(rows), rows.shape)

    def colour(self, label: str) -> str:
        """Grey, for a label that the model has not learned."""
        return self._colours.get(label, MUTED)

    def name(self, sample: int) -> str:
        """Its id. A bare row number could be taken for a label."""
        name = self.dataset.ids[self.places[sample]]
        return name if isinstance(name, str) else f"row {name}"

    def tiles(self, samples: Iterable[int]) -> dict[int, Tile]:
        """Draw these samples. Images are drawn together so that they share a range of shades."""
        chosen = np.unique(np.fromiter(samples, int))
        if self.profiles is None:
            pictures = thumbnails(self.dataset, self.places[chosen])
        else:
            pictures = [*self.profiles.pictures(self.rows[chosen])]
        uris = ("" if picture is None else data_uri(picture) for picture in pictures)
        return {
            int(k): Tile(self.name(k), str(self.labels[k]), bool(self.is_given[k]), uri)
            for k, uri in zip(chosen, uris, strict=True)
        }

    def draw(self, row: NDArray[Any], beside: NDArray[Any]) -> Image.Image | None:
        """A row that is no sample, shaded like some that are; None for a network's features."""
        if self.profiles is not None:
            return self.profiles.pictures(row[None])[0]
        shape = self.dataset.recipe.image_shape
        return row_pictures([row, *beside], shape)[0] if shape else None

    def locate(self, training_rows: Indices) -> Indices:
        """Where some rows of the classifier's training set are in this data, or `NOT_FOUND`."""
        used = self.classifier.record_.fetched_rows  # The record leaves out rows without weight.
        return self._training_places[
            training_rows if used is None else np.searchsorted(used, training_rows)
        ]

    @cached_property
    def _training_places(self) -> Indices:
        return find(self.classifier.record_.fingerprints, checksums(self.seen))
