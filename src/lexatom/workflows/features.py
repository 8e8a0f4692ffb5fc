"""The choice between pixels and the network, for a folder of images that could use either."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
from sklearn.impute import SimpleImputer

from lexatom.features.descriptors import MIN_SIDE, suits_descriptors
from lexatom.features.views import FeatureViews
from lexatom.graphs.copies import find_copies
from lexatom.io.dataset import Dataset, Loaded, Recipe, Texts, no_labels, require_readable
from lexatom.io.images.recipes import (
    are_small,
    describe,
    network_recipe,
    pixel_recipe,
)
from lexatom.io.images.samples import ImageSamples
from lexatom.io.options import DEFAULT_NETWORK
from lexatom.models.auto import AutoClassifier
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import rank_in_class
from lexatom.models.selection import paired_lead
from lexatom.solvers.rows import unit_rows
from lexatom.types import Floats, Indices

# Budgets of time. The cache gives back that in the network, but not that for decoding.
_MOST_SMALL_IMAGES, _MOST_LARGE_IMAGES = 256, 96
_TESTED_TOGETHER = 5  # Labels of one class, so that each one that is held out has classmates.
_FEWEST_IMAGES = 32  # Fewer say nothing without labels.
_NETWORK_SIDE = 16  # The network is not fetched for grey images about as small as its patches.
_NEARLY_PERFECT = 0.98
_CLEAR_LEAD = 1.0  # Standard errors by which held-out labels decide.
_ALIGNED = 0.5  # Signs, faces and objects on a turntable are above it, and photographs below.
_UNALIGNED_LEAD = 2.0  # Standard errors. On photographs, pixels would be a costly mistake.
_STRANGER = 30  # The rank of a neighbour that is, in a subset, seldom of the same class.
_HOG, _SHAPE = ("edges", "strokes"), ("pixels", "edges", "strokes")

log = logging.getLogger(__name__)


def choose_features(dataset: Dataset, *, use_labels: bool = True) -> Dataset:
    """The data set, read as pixels or through the network: whichever does better on a subset."""
    samples = dataset.samples
    if not isinstance(samples, ImageSamples) or not samples.is_undecided:
        return dataset
    recipe, labels = samples.recipe, dataset.labels if use_labels else no_labels(len(dataset))
    if recipe.image_shape:
        is_open = max(recipe.image_shape) > _NETWORK_SIDE
    else:  # Only labels can take large images from the network.
        is_open = bool(np.any(labels != "")) or are_small(samples)
    if is_open:
        try:
            recipe, reason = _Contest(samples, labels, dataset.groups).decide()
        except (ImportError, ValueError) as error:
            if recipe.image_shape is None:
                raise
            log.info("Pixels were not compared with a network. %s", error)  # They do not need it.
        if recipe != samples.recipe:
            log.info("Using %s instead: %s.", describe(recipe), reason)
    samples = replace(samples, recipe=recipe, is_undecided=False)
    return replace(dataset, samples=samples, recipe=recipe)


class _Contest:
    """Both kinds of features for some of the images. The network runs only if it is asked."""

    def __init__(self, samples: ImageSamples, names: Texts, groups: Texts | None) -> None:
        self.samples, self.is_small_and_grey = samples, samples.recipe.image_shape is not None
        self.pixels = samples.recipe if self.is_small_and_grey else pixel_recipe(samples)
        self.are_small = are_small(samples)
        self.shape = self.pixels.image_shape or ()
        labels = np.where(names == "", UNLABELLED, np.unique(names, return_inverse=True)[1])
        self.chosen = _subset(labels, _MOST_SMALL_IMAGES if self.are_small else _MOST_LARGE_IMAGES)
        self.rows, readable, _ = self._read(self.pixels)
        # Copies vouch for each other in any space.
        originals = find_copies(self.rows).originals if len(self.rows) else np.empty(0, int)
        distinct = np.unique(originals)
        self.rows, self.chosen = self.rows[distinct], self.chosen[readable][distinct]
        self.labels = labels[self.chosen]
        self.groups = None if groups is None else groups[self.chosen]

    def decide(self) -> tuple[Recipe, str]:
        """Held-out labels decide if they can, and else how well each space parts the images."""
        if self._can_test():
            by_pixels = self._test(self.rows, self.shape)
            if self.is_small_and_grey and np.nanmean(by_pixels) >= _NEARLY_PERFECT:
                return self.pixels, ""
            by_network = self._test(self.vectors, None)
            if abs(lead := paired_lead(by_pixels, by_network)) > _CLEAR_LEAD:
                shares = sorted([float(np.nanmean(each)) for each in (by_pixels, by_network)])
                reason = "{1:.0%} of held-out labels are right, against {0:.0%}".format(*shares)
                return (self.pixels if lead > 0 else self.network), reason
        is_telling = self.are_small and suits_descriptors(self.shape, 2 * MIN_SIDE)
        if len(self.rows) < _FEWEST_IMAGES or not is_telling:
            return self.samples.recipe, ""
        images = SimpleImputer(keep_empty_features=True).fit_transform(self.rows)
        images = np.reshape(images, (-1, *self.shape))
        lead = paired_lead(_contrasts(_views(images, _SHAPE)), _contrasts(self.vectors))
        is_pixels = lead > (0 if alignment(images) > _ALIGNED else _UNALIGNED_LEAD)
        return self.pixels if is_pixels else self.network, "like images stand out more clearly"

    @cached_property
    def network(self) -> Recipe:
        if self.is_small_and_grey:
            return network_recipe(self.samples, DEFAULT_NETWORK)
        return self.samples.recipe

    @cached_property
    def vectors(self) -> Floats:
        """An image that has pixels but no vector, such as one of five bands, gets the mean."""
        rows, readable, _ = self._read(self.network)
        require_readable(readable)
        vectors = np.tile(rows.mean(axis=0), (len(readable), 1))
        vectors[readable] = rows
        return vectors

    def _read(self, recipe: Recipe) -> Loaded:
        names = [self.samples.names[place] for place in self.chosen]
        return replace(self.samples, names=names, recipe=recipe).read()

    def _can_test(self) -> bool:
        """Whether two classes or more have a label to hold out and another to learn from."""
        given = self.labels[self.labels != UNLABELLED]
        return bool(np.sum(np.bincount(given) > 1) > 1)

    def _test(self, rows: Floats, shape: tuple[int, ...] | None) -> Floats:
        """1 for each held-out label that the better method gets right, 0 if not, and else NaN."""
        model = AutoClassifier(image_shape=shape, random_state=0)
        method = model.fit(rows, self.labels, groups=self.groups).estimator_
        tested = model.fitted_rows_[method.held_out_]
        outcomes = np.full(len(rows), np.nan if len(tested) else 0.0)
        guesses = model.classes_[method.held_out_scores_.argmax(axis=1)]
        outcomes[tested] = guesses == self.labels[tested]
        return outcomes


def alignment(images: Floats) -> float:
    """How far images that are alike on the left are alike on the right, from about 0 to 1.

    It is the correlation between the two halves' similarities in HOG, over all pairs of images,
    and high where each position shows the same part of a thing.
    """
    halves, pairs = np.array_split(images, 2, axis=2), np.triu_indices(len(images), 1)
    left, right = (_cosines(_views(half, _HOG))[pairs] for half in halves)
    return float(np.corrcoef(left, right)[0, 1]) if left.std() and right.std() else 0.0


def _views(images: Floats, names: tuple[str, ...]) -> Floats:
    rows = np.ascontiguousarray(images.reshape(len(images), -1))
    return FeatureViews(names, image_shape=images.shape[1:]).fit_rows(rows)


def _contrasts(rows: Floats) -> Floats:
    """How much nearer each row's nearest neighbour is than a stranger, from 0 to 1.

    Nearness alone would favour a space in which every image has many look-alikes.
    """
    distances = np.sort(np.sqrt(np.abs(1 - _cosines(rows))))
    nearest, stranger = distances[:, 1], distances[:, min(_STRANGER, len(rows) // 2)]
    return (stranger - nearest) / np.maximum(stranger, np.finfo(float).eps)


def _cosines(rows: Floats) -> Floats:
    rows = unit_rows(rows - rows.mean(axis=0))
    return rows @ rows.T


def _subset(labels: Indices, size: int) -> Indices:
    """Labelled images first, several of a class at a time, and then others at random."""
    order = np.random.default_rng(0).permutation(len(labels))
    given, others = order[labels[order] != UNLABELLED], order[labels[order] == UNLABELLED]
    given = given[np.lexsort((labels[given], rank_in_class(labels[given]) // _TESTED_TOGETHER))]
    return np.sort(np.r_[given, others][:size])
