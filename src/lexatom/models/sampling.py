"""Rows by class: their members and ranks, samples that keep every class, and folds."""

import numpy as np
from sklearn.utils import check_random_state

from lexatom.models.labels import UNLABELLED
from lexatom.types import Indices, Mask, Seed

_MIN_ROWS_PER_CLASS = 4  # Half are taken for their labels, so each class can spare one for a test.
MAX_TESTED_ROWS = 500  # An accuracy is then known to about two points.
N_FOLDS = 5


def choose_sample(labels: Indices, size: int) -> Indices:
    """`size` rows, sorted. Up to half are taken for their labels, class by class in turn."""
    size = max(size, _MIN_ROWS_PER_CLASS * (labels.max() + 1))
    order = np.random.default_rng(0).permutation(len(labels))
    labelled = order[labels[order] != UNLABELLED]
    favoured = labelled[np.argsort(rank_in_class(labels[labelled]), kind="stable")[: size // 2]]
    return np.sort(np.concatenate([favoured, order[~np.isin(order, favoured)]])[:size])


def draw_in_turn(labels: Indices, n_most: int) -> Indices:
    """At most so many labelled rows, drawn from the classes in turn, in that order."""
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(labels != UNLABELLED))
    return labelled[np.argsort(rank_in_class(labels[labelled]), kind="stable")[:n_most]]


def deal_folds(
    labels: Indices, n_folds: int, groups: Indices | None = None, may_test: Mask | None = None
) -> Indices:
    """Deal the labelled rows out class by class, a whole group at a time.

    Rows without a label get the fold -1, and so does a group without which a class would be lost.
    """
    folds, rows = np.full(len(labels), -1), np.flatnonzero(labels != UNLABELLED)
    units = rows if groups is None else groups[rows]
    firsts, units = np.unique(units, return_index=True, return_inverse=True)[1:]
    is_fixed = np.bincount(units, ~has_classmates(labels[rows], units)) > 0
    if may_test is not None:
        is_fixed |= ~may_test[rows[firsts]]
    dealt = np.lexsort((firsts, labels[rows[firsts]]))
    dealt, unit_folds = dealt[~is_fixed[dealt]], np.full(len(firsts), -1)
    unit_folds[dealt] = np.arange(len(dealt)) % n_folds
    # Groups that mix classes may have put all of one class in the same fold.
    trapped = np.flatnonzero(~has_classmates(labels[rows], unit_folds[units] + 1))
    unit_folds[units[trapped[rank_in_class(labels[rows[trapped]]) == 0]]] = -1
    folds[rows] = unit_folds[units]
    return folds


def held_out_folds(
    labels: Indices, n_most: int = MAX_TESTED_ROWS, groups: Indices | None = None
) -> list[Indices]:
    """About `n_most` rows at most, in up to five stratified folds that each hold whole groups.

    Many classes raise that to two rows for each. There is no fold if no class can spare a row.
    """
    groups = np.arange(len(labels)) if groups is None else groups
    spare = np.flatnonzero(has_classmates(labels, groups))
    n_most = int(np.clip(2 * (labels.max() + 1), n_most, 8 * n_most))  # Calibration needs as many.
    firsts = spare[np.sort(np.unique(groups[spare], return_index=True)[1])]
    n_groups = max(n_most * len(firsts) // max(len(spare), 1), min(n_most, N_FOLDS))
    chosen = groups[firsts[spread_over_classes(labels[firsts], n_groups)]]
    folds = deal_folds(labels, N_FOLDS, groups, may_test=np.isin(groups, chosen))
    tested = np.argsort(labels, kind="stable")
    return [tested[folds[tested] == fold] for fold in np.unique(folds[folds >= 0])]


def hiding_folds(
    labels: Indices, n_folds: int, groups: Indices | None = None
) -> list[tuple[Indices, Mask]]:
    """For each fold, the labelled rows to test and the labels to hide meanwhile.

    A class's only label is never hidden. If that leaves next to nothing to test, the labelled
    rows are scored as they are, which is good enough for the scale of the scores.
    """
    folds = deal_folds(labels, n_folds, groups)
    if np.count_nonzero(folds >= 0) <= labels.max():
        return [(np.flatnonzero(labels != UNLABELLED), np.zeros(len(labels), bool))]
    return [(np.flatnonzero(folds == f), folds == f) for f in np.unique(folds[folds >= 0])]


def rank_in_class(labels: Indices) -> Indices:
    """How many earlier rows have the same label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def class_members(classes: Indices) -> list[Indices]:
    """The places that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])


def spread_over_classes(labels: Indices, n_most: int = MAX_TESTED_ROWS) -> Indices:
    """At most `n_most` rows, evenly spaced and sorted by class, so that strides are stratified."""
    order = np.argsort(labels, kind="stable")
    return order[np.linspace(0, len(order), min(n_most, len(order)), endpoint=False).astype(int)]


def has_classmates(labels: Indices, groups: Indices | None = None) -> Mask:
    """Mark the rows that can be held out, because their class has another, in another group."""
    if groups is None:
        return np.bincount(labels)[labels] > 1
    some_group = np.zeros(labels.max(initial=0) + 1, groups.dtype)
    some_group[labels] = groups
    return np.bincount(labels, groups != some_group[labels])[labels] > 0


def real_tests(labels: Indices, groups: Indices, tested: Indices) -> Indices:
    """Places in `tested`: all, or one for each class if groups left next to nothing to hold out.

    Such rows were scored as they are. So few of them give the scale of the scores, and no more.
    """
    labelled = np.flatnonzero(labels != UNLABELLED)
    n_spare = np.count_nonzero(has_classmates(labels[labelled], groups[labelled]))
    if n_spare > labels.max() or len(tested) < 2 * (labels.max() + 1):
        return np.arange(len(tested))
    return np.flatnonzero(rank_in_class(labels[tested]) == 0)


def draw_per_class(labels: Indices, n_most: int, random_state: Seed) -> list[Indices]:
    """For each class, at most so many of its rows, in random order."""
    shuffled = check_random_state(random_state).permutation(len(labels))
    return [shuffled[places[:n_most]] for places in class_members(labels[shuffled])]
