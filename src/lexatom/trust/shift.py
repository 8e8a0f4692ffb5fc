"""Whether a batch of new samples comes from where the training samples did.

The classes may have other shares in it, so each sample is compared with its predicted class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.base import Model
from lexatom.solvers.rows import class_means, drawn
from lexatom.trust.access import comparable_rows, predict_labels, sample_classes
from lexatom.trust.estimates import wilson_interval
from lexatom.trust.novelty import Familiar
from lexatom.types import Floats, Indices, Mask

_LEVELS = np.array([0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25])  # The p-values that are tried.
_FALSE_DISCOVERIES = 1 / 3  # The share of known samples among those flagged, at most.
_FEWEST_OUTLIERS = 3
_WRONG_IF_SHIFTED = 0.5  # A whole batch may be foreign, or of the known classes in a new light.

# Chosen on 18 sets of images, text and tables, so that batches of known classes pass.
_RARER_NEIGHBOURS, _MOST_NEIGHBOURS = 4, 40  # Of the smaller of the two sets, and in all.
_LEAST_DUE, _CROWD_LEVEL = 0.6, 0.01  # A crowd has less of its due, at this significance.
_FEWEST_IN_BATCH, _LEAST_CROWD = 20, 0.04  # The second is a share of the batch.
_TOO_TYPICAL = 0.8  # A median p-value. Those of foreign classes were at most 0.63.
_ROWS_PER_CLASS, _COMPARED_ROWS = 75, (750, 2048)  # Of each set; the time is quadratic.

_LEAST_FACTOR = 4 / 3  # Smaller changes of scale are usual between one source and the next.
_DEVIATIONS = 4  # A normal value is this far out once in 16,000 times.
_HEAVY_TAILS = 2  # Times the variance of a mean; sizes stray further than normal values do.
_CHANGED_SHARE = 0.03  # Of the labels; a scale that changes fewer does not matter.
_MAX_ROWS = 256


class Shift(NamedTuple):
    """Each sample's chance of being wrong for a shift, which is 0 unless it is flagged, and why."""

    chances: Floats
    notes: list[str]


def find_shift(
    model: Model,
    familiar: Familiar,
    samples: NDArray[Any],
    predicted: Indices,
    p_values: Floats,
    is_new: Mask,
    groups: Indices,
) -> Shift:
    """Look for another scale among the new samples, too many outliers, and crowds of strangers."""
    if not is_new.any():
        return Shift(np.zeros(len(samples)), [])
    some = drawn(np.flatnonzero(is_new), _MAX_ROWS)
    if note := _other_scale(model, samples[some].astype(float), predicted[some]):
        return Shift(_WRONG_IF_SHIFTED * is_new, [note])
    within_class = p_values / np.minimum(2 * familiar.class_medians, 1)[predicted]
    level = outlier_level(within_class[is_new], len(familiar.extremes))
    chances = is_new * _in_crowds(model, samples, predicted, is_new, groups)
    # A projection that was fitted to the training samples may draw all new ones to the middle.
    if chances.any() and np.median(p_values[chances > 0]) > _TOO_TYPICAL:
        chances[:] = 0
    if level:
        is_outlier = is_new & (within_class < level)
        share = is_outlier.sum() / is_new.sum()
        purity = (share - level) / (1 - level) / share  # Storey's estimate.
        chances = np.maximum(chances, is_outlier * purity)
    if not (share := np.count_nonzero(chances) / is_new.sum()):
        return Shift(chances, [])
    note = (
        f"Many samples look unlike the labelled training data: {share:.0%} of {is_new.sum():,} lie "
        "where it has few or none. They may be classes that have no name yet, or come from another "
        "source."
    )
    # If they are most, the source is another, and those that look usual do so by chance.
    return Shift(_WRONG_IF_SHIFTED * is_new if share > 0.5 else chances, [note])


def _in_crowds(
    model: Model, samples: NDArray[Any], predicted: Indices, is_new: Mask, groups: Indices
) -> Floats | float:
    """Each sample's chance of being a stranger, by `find_crowds` on a part of either set."""
    record, new = model.record_, np.flatnonzero(is_new)
    n_most = int(np.clip(_ROWS_PER_CLASS * len(model.classes_), *_COMPARED_ROWS))

    def one_of_each(groups: Indices, size: int) -> Indices:
        return drawn(np.unique(groups, return_index=True)[1], size)

    # A group is a crowd too. The batch's may have no names, so it is thinned by their usual size.
    size = len(new) * record.n_groups // len(record.groups)
    new = new[one_of_each(groups[new], min(size, n_most))]
    if len(new) < _FEWEST_IN_BATCH:
        return 0.0
    known = one_of_each(record.groups[record.examples], n_most)
    rows = np.vstack([record.example_rows[known], comparable_rows(model, samples[new])])
    classes = sample_classes(record, record.examples[known])
    chances = find_crowds(rows, classes, predicted[new])
    if not chances.any():
        return 0.0

    def spread(block: Floats) -> Floats:
        return np.median(chances[nearest_neighbours(rows, 3, record.comparable(block))[0]], axis=1)

    return model.map_conditioned(samples, spread)


def find_crowds(rows: Floats, classes: Indices, predicted: Indices) -> Floats:
    """For each row, the chance that a new one in its place is a stranger; mostly all are 0.

    The rows are training samples of these `classes`, and then new ones. A foreign class may be as
    near to the known ones as they are to each other, but its members are each other's neighbours.
    So rows are ranked by the share of new ones around them, and the first ranks are tested for
    having fewer training samples than the classes that are predicted there should bring.
    """
    n_rows, n_known, n_new = len(rows), len(classes), len(predicted)
    is_new, n_classes = np.arange(n_rows) >= n_known, max(classes.max(), predicted.max()) + 1
    # New rows for each known one. Part of a common class is taken for others, so none gets less.
    sizes = np.bincount(classes, minlength=n_classes).clip(1)
    ratios = np.bincount(predicted, minlength=n_classes) / sizes
    ratios = np.maximum(ratios, ratios[predicted].mean())[np.r_[classes, predicted]]
    size = min(_RARER_NEIGHBOURS * n_rows // min(n_known, n_new), _MOST_NEIGHBOURS, n_rows // 4)
    nearest = nearest_neighbours(rows, size)[0]
    masses = np.column_stack([is_new, ratios * ~is_new])
    around = masses[nearest].sum(axis=1)
    # The neighbours' neighbours count too, but a row does not vouch for itself.
    n_returns = np.sum(nearest[nearest] == np.arange(n_rows)[:, None, None], axis=(1, 2))
    around = around * size / 2 + around[nearest].sum(axis=1) - n_returns[:, None] * masses
    order = np.argsort(-around[:, 0] / around.sum(axis=1), kind="stable")
    found, new, due = np.cumsum(np.array([~is_new, is_new, is_new / ratios])[:, order], axis=1)
    least = _LEAST_DUE * due
    chance = bdtr(found, np.arange(1, n_rows + 1), least / np.maximum(least + new, 1))
    chances, is_crowd = np.zeros(n_rows), (chance < _CROWD_LEVEL) & (new >= _LEAST_CROWD * n_new)
    if is_crowd.any():
        last = np.argmax((due - found) * is_crowd)
        chances[order[: last + 1]] = 1 - found[last] / due[last]
    return chances


def outlier_level(p_values: Floats, n_references: int) -> float:
    """The p-value below which most samples are outliers, or 0 if there is none.

    It is the Benjamini-Hochberg procedure, with margins for the sizes of both sets.
    """
    counts, n_samples = np.sum(p_values[:, None] < _LEVELS, axis=0), len(p_values)
    least = wilson_interval(counts / n_samples, n_samples)[0]
    usual = _LEVELS + np.sqrt(_LEVELS * (1 - _LEVELS) / n_references)
    is_clear = (_FALSE_DISCOVERIES * least > usual) & (counts >= _FEWEST_OUTLIERS)
    return float(_LEVELS.max(where=is_clear, initial=0))


def _other_scale(model: Model, samples: NDArray[Any], predicted: Indices) -> str:
    """A warning, if the values are on another scale and that scale changes labels."""
    record = model.record_
    if record.raw is None:
        return ""
    classes = sample_classes(record, record.raw.places)
    factors = scale_factors(record.raw.values, classes, samples, predicted)
    if np.all(factors == 1):
        return ""
    known = drawn(record.raw.values, _MAX_ROWS)
    changed = np.mean(predict_labels(model, known * factors) != predict_labels(model, known))
    if changed < _CHANGED_SHARE:
        return ""
    column = int(np.abs(np.log(factors)).argmax())
    values = "The values" if np.ptp(factors) == 0 else f"The values of feature {column} (from 0)"
    return (
        f"{values} are about {factors[column]:.2g} times as large as in the training data, which "
        f"changes about {changed:.0%} of the labels. Check their units."
    )


def scale_factors(known: Floats, classes: Indices, samples: Floats, predicted: Indices) -> Floats:
    """By what factor each column of the samples is clearly off from the known rows; or else 1.

    Magnitudes are compared as logarithms, in all columns together and then in each.
    """
    known, samples = _log_magnitudes(known), _log_magnitudes(samples)
    n_classes = max(classes.max(), predicted.max()) + 1
    centres = _mean(known, axis=0)
    # A class counts as having the overall mean wherever it has no value.
    typical = centres + class_means(np.nan_to_num(known - centres), classes, n_classes)
    sizes = np.bincount(classes, minlength=n_classes)
    usual, offsets = known - typical[classes], samples - typical[predicted]
    # Residuals about fitted means are too small, and vanish where each class has one row.
    inflation = np.sqrt(len(known) / max(len(known) - int(np.count_nonzero(sizes)), 1))
    least = np.log(_LEAST_FACTOR)
    shifts = _mean(offsets, axis=0)
    spreads = inflation * np.sqrt(_mean(usual**2, axis=0))
    overall = float(np.median(_mean(offsets, axis=1)))
    error = inflation * _mean(usual, axis=1).std()
    error *= np.sqrt(_HEAVY_TAILS / len(samples) + 1 / np.median(sizes[predicted]).clip(1))
    is_broad = np.mean(shifts * np.sign(overall) > least / 2) > np.mean(shifts != 0) / 2
    if is_broad and abs(overall) > max(least, _DEVIATIONS * error):
        return np.full(len(centres), np.exp(overall))
    is_off = np.abs(shifts) > np.maximum(least, _DEVIATIONS * spreads)
    has_enough = np.minimum(*(np.sum(v == v, axis=0) for v in (usual, offsets))) >= 2 * _DEVIATIONS
    return np.exp(np.where(is_off & has_enough, shifts, 0))


def _log_magnitudes(values: Floats) -> Floats:
    """NaN for a zero, which is the same on every scale."""
    return np.log(np.where(values == 0, np.nan, np.abs(values)), dtype=float)


def _mean(values: Floats, axis: int) -> Floats:
    """Of those that are not NaN; 0 if there are none."""
    return np.nansum(values, axis=axis) / np.maximum(np.sum(values == values, axis=axis), 1)
