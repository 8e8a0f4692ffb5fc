"""How unlike every labelled class a sample is.

It may be an *outlier*: its distances to the training samples get a conformal p-value, against
those that the training samples have to each other. Or it may lie among unlabelled training samples
that seem to be an unnamed class.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lexatom.features.conditioning import Conditioner
from lexatom.graphs.hypergraph import neighbour_weights
from lexatom.models.base import Model
from lexatom.models.calibration import can_calibrate
from lexatom.models.labels import UNLABELLED
from lexatom.models.record import NOT_FOUND, TrainingRecord
from lexatom.models.sampling import choose_sample, class_members
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.gaussian import squared_distances
from lexatom.solvers.rows import squared_lengths
from lexatom.trust.access import comparable_rows, sample_classes
from lexatom.types import Floats, Indices

#: The novelty from which a sample counts as novel.
NOVEL = 0.5
#: The p-value that gives that novelty: the share of known samples that are called novel.
FALSE_ALARMS = 0.02

# Chosen on UC Merced, USPS, Fashion-MNIST, COIL-20 and Extended Yale B.
_N_NEIGHBOURS = 5
_CROWDING = 0.7  # A distance counts for less where the neighbours are far apart themselves.
_CORRELATION = 0.4  # Between isolation and misfit, in the known classes.

_CROWD = 0.05  # Unlabelled samples vouch for a region once they are this share of all.
# Below the last of these p-values the tail is taken to be exponential. Its own members are not
# consulted, so that a few strangers among the training samples do not move it.
_TAILS = np.array([0.999, 0.9, 0.75, 0.5, 0.35, 0.25, 0.15, 0.1, 0.06, 0.03])
_LEAST_SPREAD = 0.02  # Distances that differ by less than 2% are as good as equal.
_MAX_REFERENCES, _CHUNK_ROWS = 1024, 256  # These bound time and memory.


class Familiar(NamedTuple):
    """What is usual for the training samples of a model. Plain values, so it can be saved."""

    #: For each example: the mean distance to its neighbours, and the chance that it is unnamed.
    spacings: Floats
    unnamed: Floats
    largest_unnamed_share: float
    are_labels_clumped: bool
    #: The centre and spread of each of the `_distances`, and of minus the best class score.
    usual_distances: Floats
    usual_misfit: Floats | None
    #: The greatest of the standardised distances of each reference sample, sorted.
    extremes: Floats
    #: The median p-value in each class; those of a diffuse class are low.
    class_medians: Floats


class Novelty(NamedTuple):
    """For each sample, its p-value as an outlier, and the chance that its class is unnamed."""

    p_values: Floats
    unnamed: Floats

    @property
    def either(self) -> Floats:
        """Both on one scale from 0 to 1."""
        outlying = 1 / (1 + (self.p_values / FALSE_ALARMS) ** 2)
        return outlying + self.unnamed - outlying * self.unnamed


class _References:
    """Training samples in a plain space, where nothing that a model discards is lost.

    Of images, and in a file of format version 1, only the model's own rows are at hand.
    """

    def __init__(self, record: TrainingRecord) -> None:
        self.conditioner = None
        if record.raw is None:
            kept = choose_sample(record.labels[record.examples], _MAX_REFERENCES)
            self.places, self.rows = record.examples[kept], record.example_rows[kept]
            return
        values = record.raw.values
        self.fills = np.nansum(values, axis=0) / np.maximum(np.sum(values == values, axis=0), 1)
        self.conditioner = Conditioner()
        self.places, self.rows = record.raw.places, self.conditioner.fit_rows(self._filled(values))

    def describe(self, samples: NDArray[Any], comparable: Floats) -> Floats:
        """Samples in the same space."""
        if self.conditioner is None:
            return comparable
        return self.conditioner.apply(self._filled(samples))

    def _filled(self, samples: NDArray[Any]) -> Floats:
        return np.where(np.isnan(samples), self.fills, samples)


_studied: WeakKeyDictionary[TrainingRecord, Familiar] = WeakKeyDictionary()
_references: WeakKeyDictionary[TrainingRecord, _References] = WeakKeyDictionary()


def familiar_to(model: Model) -> Familiar:
    """Study the model's examples, once for each fit."""
    if model.record_ not in _studied:
        _studied[model.record_] = _study(model)
    return _studied[model.record_]


def restore_familiar(model: Model, saved: dict[str, Any]) -> None:
    """Take the fields of a saved `Familiar`, in place of studying the examples again."""
    record, familiar = model.record_, Familiar(**saved)
    shapes = familiar.spacings.shape, familiar.unnamed.shape, familiar.class_medians.shape
    if shapes != (record.examples.shape, record.examples.shape, model.classes_.shape):
        raise ValueError("its record of the training samples does not agree with the model")
    _studied[record] = familiar


def measure_novelty(
    record: TrainingRecord,
    familiar: Familiar,
    samples: NDArray[Any],
    rows: Floats,
    best_scores: Floats,
    places: Indices,
) -> Novelty:
    """The novelty of raw samples, given their comparable rows and their best class scores.

    They are the training samples at `places`, or `NOT_FOUND`. None is compared with its own group.
    """
    nearest, gaps = _nearest_examples(record, rows, places)
    distances = _distances(record, familiar.spacings[nearest], gaps, samples, rows, places)
    deviations = _standardise(distances, familiar.usual_distances)
    if familiar.usual_misfit is not None:
        both = deviations[:, 0] + _standardise(-best_scores, familiar.usual_misfit)
        is_scored = (places == NOT_FOUND) | (record.pool_probabilities is None)  # Not in a pool.
        deviations[is_scored, 0] = both[is_scored] / np.sqrt(2 + 2 * _CORRELATION)
    unnamed = np.sum(neighbour_weights(gaps**2) * familiar.unnamed[nearest], axis=1)
    return Novelty(p_values(deviations.max(axis=1), familiar.extremes), unnamed)


def p_values(values: Floats, usual: Floats) -> Floats:
    """The chance that one more value like the `usual` ones would be at least as great."""
    tails = _TAILS[min(1 / (len(usual) + 1), 0.25) <= _TAILS]
    limits = np.quantile(usual, 1 - tails, method="weibull")  # The k-th of n is at k / (n + 1).
    middle = np.searchsorted(-tails, -0.5)
    # The values are standard scores, so a tail that is much shorter than a normal one is luck.
    decay = max(limits[-1] - limits[middle], 1) / np.log(tails[middle] / tails[-1])
    beyond = np.maximum(values - limits[-1], 0) / decay
    return np.exp(np.interp(values, limits, np.log(tails), left=0) - beyond)


def _study(model: Model) -> Familiar:
    record = model.record_
    labels = record.labels[record.examples]
    spacings = _nearest_examples(record, record.example_rows, record.examples)[1].mean(axis=1)
    unnamed = np.zeros(len(labels), np.float32), 0.0, False
    if np.any(labels == UNLABELLED):
        from lexatom.trust.unnamed import find_unnamed  # Its imports would slow `predict`.

        guesses, groups = sample_classes(record, record.examples), record.groups[record.examples]
        unnamed = find_unnamed(record.example_rows, labels, guesses, groups)
    places = _references_of(record).places
    samples = rows = _references_of(record).rows
    if record.raw is not None:
        samples, rows = record.raw.values, comparable_rows(model, record.raw.values)
    nearest, gaps = _nearest_examples(record, rows, places)
    distances = _distances(record, spacings[nearest], gaps, samples, rows, places)
    usual = _centre_and_spread(distances, _LEAST_SPREAD * np.array([spacings.mean(), 1, 1]))
    extremes = _standardise(distances, usual).max(axis=1)
    # Each class has five imagined members at the overall median, which steadies the small ones.
    chances = np.r_[p_values(extremes, extremes), np.full(5 * len(model.classes_), 0.5)]
    classes = np.r_[sample_classes(record, places), np.repeat(range(len(model.classes_)), 5)]
    medians = np.array([np.median(chances[members]) for members in class_members(classes)])
    scores, misfit = record.held_out_scores, None
    # Where the fit found wrong labels, the held-out scores are those of another rule.
    if can_calibrate(*scores.shape) and record.label_noise is None:
        misfit = _centre_and_spread(-scores.max(axis=1), _LEAST_SPREAD * model.temperature_)
    return Familiar(spacings, *unnamed, usual, misfit, np.sort(extremes), medians)


def _references_of(record: TrainingRecord) -> _References:
    if record not in _references:
        _references[record] = _References(record)
    return _references[record]


def _distances(
    record: TrainingRecord,
    spacings: Floats,
    gaps: Floats,
    samples: NDArray[Any],
    rows: Floats,
    places: Indices,
) -> Floats:
    """Three measures of how far out each sample is.

    In the model's space: its `gaps` to its neighbours, less their own `spacings`. In the plain
    space, as logarithms: the distance to its neighbours; and that to a label or else to a crowd,
    which a few unlabelled strangers do not make.
    """
    references = _references_of(record)
    is_labelled = record.labels[references.places] != UNLABELLED
    n_near = min(_N_NEIGHBOURS, len(references.rows) - 1)
    n_crowd = max(round(_CROWD * len(references.rows)), n_near)

    def measure(chunk: slice) -> Floats:
        plain = references.describe(samples[chunk], rows[chunk])
        squares = _squares_apart(record, plain, places[chunk], references.rows, references.places)
        to_label = squares[:, is_labelled].min(axis=1, initial=np.inf)
        crowd = np.sort(np.partition(squares, n_crowd - 1, axis=1)[:, :n_crowd], axis=1)
        return np.column_stack([crowd[:, :n_near].mean(axis=1), np.minimum(to_label, crowd[:, -1])])

    squares = np.vstack(map_chunks(measure, len(rows), _CHUNK_ROWS))
    logs = np.log(squares + np.finfo(np.float32).eps) / 2
    return np.column_stack([np.mean(gaps - _CROWDING * spacings, axis=1), logs]).astype(float)


def _nearest_examples(
    record: TrainingRecord, rows: Floats, places: Indices
) -> tuple[Indices, Floats]:
    """The examples nearest to each comparable row, nearest first, and the distances to them."""
    examples = record.example_rows
    n_near = min(_N_NEIGHBOURS, len(examples) - 1)

    def search(chunk: slice) -> tuple[Indices, Floats]:
        squares = _squares_apart(record, rows[chunk], places[chunk], examples, record.examples)
        nearest = np.argpartition(squares, n_near - 1, axis=1)[:, :n_near]
        squares = np.take_along_axis(squares, nearest, axis=1)
        nearest = np.take_along_axis(nearest, squares.argsort(axis=1), axis=1)
        return nearest, np.sort(squares, axis=1)

    nearest, squares = zip(*map_chunks(search, len(rows), _CHUNK_ROWS), strict=True)
    return np.vstack(nearest), np.sqrt(np.vstack(squares))


def _squares_apart(
    record: TrainingRecord, rows: Floats, places: Indices, others: Floats, other_places: Indices
) -> Floats:
    """Squared distances, where members of one group are as far apart as training samples can be."""
    squares = squared_distances(rows.astype(others.dtype, copy=False), others)
    if np.any(places != NOT_FOUND):
        groups = np.where(places == NOT_FOUND, NOT_FOUND, record.groups[places])
        squares[groups[:, None] == record.groups[other_places]] = 4 * squared_lengths(others).max()
    return squares


def _centre_and_spread(values: Floats, least: Floats | float) -> Floats:
    """The median and standard deviation of a normal distribution with the same upper half."""
    centre, high = np.quantile(values, [0.5, 0.95], axis=0)
    return np.array([centre, np.maximum((high - centre) / 1.645, least) + np.finfo(np.float32).eps])


def _standardise(values: Floats, usual: Floats) -> Floats:
    return (values - usual[0]) / usual[1]
