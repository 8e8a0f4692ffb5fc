"""From the rows that a user gives to the samples that a method learns from: copies count once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lexatom.graphs.copies import Copies, find_copies, fingerprints, first_equal
from lexatom.models.labels import UNLABELLED, is_blank
from lexatom.models.sampling import choose_sample
from lexatom.runtime.state import stored
from lexatom.types import Floats, Indices

# These bound the size of a model file: 2 MiB of float32 raw samples, unless rows are very wide.
_MIN_RAW, _MAX_RAW, _MAX_RAW_VALUES = 128, 1024, 2**19


@stored
class RawSamples:
    """Some samples as they were given. Conditioning hides a change of scale, and some strangers."""

    places: Indices
    values: Floats


class TrainingSet(NamedTuple):
    """What a method learns from: one *sample* for each set of copies among the *rows* of X.

    Labels index the classes, or are `UNLABELLED`.
    """

    samples: Floats
    labels: Indices
    #: Whatever holds a sample out must hold out those with the same number.
    groups: Indices
    #: The row of each sample.
    rows: Indices
    #: For each row: its own label, a checksum of its values, and the sample that stands for it.
    given: Indices
    fingerprints: Indices
    representatives: Indices
    #: If X was a Dask array, or some rows had no weight, which of its rows these are.
    fetched_rows: Indices | None
    #: How much each sample's label counts, 1 on average; None if they all count alike.
    weights: Floats | None = None
    #: None for images, whose pixels say little.
    raw: RawSamples | None = None


def merge_copies(
    X: Floats,
    given: Indices,
    groups: Indices | None = None,
    weights: Floats | None = None,
    fetched_rows: Indices | None = None,
    *,
    image_shape: tuple[int, ...] | None = None,
    copies: Copies | None = None,
) -> TrainingSet:
    """Let one row stand for each set of copies: its first labelled row, or else its first.

    Copies whose labels disagree all stay, in one group, since which is right is for the method to
    find out. `groups` come from `check_groups`, and `copies` are given if they are at hand.
    """
    checksums, everyone = fingerprints(X), np.arange(len(X))
    originals, groups = copies or find_copies(
        X, given, groups, image_shape=image_shape, checksums=checksums
    )
    order = np.lexsort((originals != everyone, given == UNLABELLED, originals))
    leaders = order[np.searchsorted(originals[order], originals)]
    disagrees = (given != UNLABELLED) & (given != given[leaders])
    stays = (np.bincount(originals, disagrees)[originals] > 0) & (given != UNLABELLED)
    rows, representatives = np.unique(np.where(stays, everyone, leaders), return_inverse=True)
    if weights is not None:
        counted = given != UNLABELLED
        totals, counts = (np.bincount(representatives, w * counted) for w in (weights, 1))
        weights = np.where(counts > 0, totals / counts.clip(1), 0)
        weights = np.where(counts > 0, weights / weights[counts > 0].mean(), 1)
    return TrainingSet(
        samples=X if len(rows) == len(X) else X[rows],
        labels=given[rows],
        groups=first_equal(groups[rows]),
        rows=rows,
        given=given,
        fingerprints=checksums,
        representatives=representatives,
        fetched_rows=fetched_rows,
        weights=None if weights is None or np.ptp(weights) < 1e-12 else weights,
    )


def keep_raw(training: TrainingSet) -> TrainingSet:
    """The training set with a copy of some of its samples, of every class."""
    size = int(np.clip(_MAX_RAW_VALUES // training.samples.shape[1], _MIN_RAW, _MAX_RAW))
    places = choose_sample(training.labels, size)
    return training._replace(raw=RawSamples(places, training.samples[places]))


def labels_of_samples(given: Indices, representatives: Indices) -> Indices:
    """New labels of the rows, as labels of samples that are already merged.

    Where copies disagree, the class with the fewest labels wins, so that none is lost.
    """
    labelled = np.flatnonzero(given != UNLABELLED)
    order = labelled[np.argsort(np.bincount(given[labelled])[given[labelled]], kind="stable")]
    samples, firsts = np.unique(representatives[order], return_index=True)
    labels = np.full(representatives.max() + 1, UNLABELLED)
    labels[samples] = given[order[firsts]]
    if len(np.unique(labels[samples])) <= given.max():
        raise ValueError("One class has labels only on copies of another's rows; call fit instead.")
    return labels


def check_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """For each row, the first of its group. A row whose group is blank is a group of its own."""
    if groups is None:
        return None
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise ValueError(f"groups has shape {names.shape}, but X has {n_rows} rows.")
    firsts = first_equal(names.astype(str) if names.dtype == object else names)
    return np.where(is_blank(names), np.arange(n_rows), firsts)


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """One finite weight for each row, none negative and not all zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return np.broadcast_to(weights, n_rows)
