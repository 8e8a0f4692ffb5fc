"""How many rows, atoms and directions a fit uses, so that its cost stays linear in the samples."""

from typing import NamedTuple

import numpy as np

from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import rank_in_class
from lexatom.models.training_set import TrainingSet
from lexatom.types import Floats, Indices

# Budgets of time and memory, set by hand so that a fit takes seconds on two cores.
_DICTIONARY_ROWS, _ROWS_PER_ATOM = 4096, 4
_LANDMARKS = 2048, 4096
_ATOMS, _ATOMS_PER_CLASS = 1024, 32
_MOST_DISCRIMINANTS = 256
_MAX_CODE_ENTRIES = 2**26  # 512 MiB of float64.

# Candidates, set by hand. Held-out scores choose among them.
_EXTRA_DIMENSIONS, _UNWHITENED_DIMENSIONS = (0, 8, 32), (300, 100, 30)
_SPREADS, _WIDE_SPREADS, _FEWEST_WIDE_ROWS = (0.4, 0.0), (0.7, 1.0), 64
_LEAST_SPARE_DIRECTIONS = 16
_READOUT_ROWS_PER_CLASS = 16


class Draw(NamedTuple):
    """The rows from which the dictionary is learned, sorted by class."""

    rows: Indices
    labels: Indices
    groups: Indices
    weights: Floats
    sources: Indices  # The places in `rows` of the first atoms.
    fair: Indices  # Places that give each class its true share again, but two rows if it has them.


def draw_rows(labels: Indices, n_rows: int, least: int, rng: np.random.RandomState) -> Indices:
    """About `n_rows` random rows, sorted by class. A class keeps its share, or `least` rows."""
    order = np.lexsort((rng.rand(len(labels)), labels))
    return order[rank_in_class(labels[order]) < _quotas(labels, n_rows, least)[labels[order]]]


def check_size(labels: Indices, n_atoms_per_class: int | str) -> None:
    """Refuse, before any work is done, a dictionary whose training codes would be too large."""
    per_class = _count_atoms_per_class(labels, n_atoms_per_class)
    quotas = _quotas(labels, _DICTIONARY_ROWS, _ROWS_PER_ATOM * per_class)
    n_rows, n_atoms = quotas.sum(), np.minimum(quotas, per_class).sum()
    if n_rows * n_atoms > _MAX_CODE_ENTRIES:
        raise ValueError(
            f"{n_atoms:,} atoms for {n_rows:,} samples are past the limit of "
            f"{_MAX_CODE_ENTRIES:,} code entries. Use fewer classes or a lower n_atoms_per_class."
        )


def draw_dictionary_rows(
    training: TrainingSet, n_atoms_per_class: int | str, rng: np.random.RandomState
) -> Draw:
    """A few thousand labelled rows at most, with enough of even the rarest class for its atoms."""
    known = np.flatnonzero(training.labels != UNLABELLED)
    labels = training.labels[known]
    per_class = _count_atoms_per_class(labels, n_atoms_per_class)
    rows = known[draw_rows(labels, _DICTIONARY_ROWS, _ROWS_PER_ATOM * per_class, rng)]
    drawn, counts = training.labels[rows], np.bincount(labels)
    shares = np.maximum(np.ceil(counts * min(np.bincount(drawn) / counts)), 2)
    ranks = rank_in_class(drawn)
    sources, fair = np.flatnonzero(ranks < per_class), np.flatnonzero(ranks < shares[drawn])
    return Draw(rows, drawn, training.groups[rows], sample_weights(training)[rows], sources, fair)


def sample_weights(training: TrainingSet) -> Floats:
    """The weight of each sample, which is 0 if it has no label."""
    return (training.labels != UNLABELLED) * (1.0 if training.weights is None else training.weights)


def candidate_rules(rule: str, draw: Draw) -> list[str]:
    """The rules worth trying, the likeliest first.

    Few rows cannot train the linear one, but it alone can favour the classes that weigh more.
    """
    if rule != "auto":
        return [rule]
    if np.ptp(draw.weights):
        return ["linear"]
    has_enough = len(draw.fair) >= _READOUT_ROWS_PER_CLASS * (draw.labels.max() + 1)
    return ["local", "linear" if has_enough else "global"]


def candidate_dimensions(n_components: int | str, n_classes: int, *, whiten: bool) -> list[int]:
    """The dimensions worth trying, the likeliest first."""
    if not isinstance(n_components, str):
        return [n_components]
    if not whiten:
        return list(_UNWHITENED_DIMENSIONS)
    return [min(n_classes - 1, _MOST_DISCRIMINANTS) + extra for extra in _EXTRA_DIMENSIONS]


def candidate_landmarks(
    labels: Indices, n_landmarks: int | str, n_rows: int, *, are_images: bool
) -> list[Indices]:
    """Ever larger sets of the drawn rows to span the feature space, from the classes in turn.

    They are most of the cost of a fit on vectors, which therefore gets fewer and starts small.
    """
    order = np.argsort(rank_in_class(labels), kind="stable")
    if not isinstance(n_landmarks, str):
        return [order[:n_landmarks]]
    least, most = _LANDMARKS
    size = int(np.clip(n_rows // (2 if are_images else 5), least, most))
    trials = () if are_images or size < most else (least // 2, least)
    return [order[:count] for count in (*trials, size)]


def candidate_spreads(draw: Draw, *, are_images: bool) -> tuple[float, ...]:
    """The spreads worth trying, the likeliest first.

    Left out, the rows of a small class all shift alike, even to a rival's side. So a wide spread
    can score well on them and fail on every query. On vectors it never gained over 2 points.
    """
    return _SPREADS + _WIDE_SPREADS * (are_images and len(draw.rows) >= _FEWEST_WIDE_ROWS)


def count_directions(n_components: int) -> int:
    """The size of a whitened working space that leaves the projection room to turn."""
    return n_components + max(_LEAST_SPARE_DIRECTIONS, n_components // 4)


def _count_atoms_per_class(labels: Indices, wanted: int | str) -> int:
    if isinstance(wanted, str):
        return int(np.clip(_ATOMS // (labels.max() + 1), 1, _ATOMS_PER_CLASS))
    return wanted


def _quotas(labels: Indices, n_rows: int, least: int) -> Indices:
    counts = np.bincount(labels)
    return np.minimum(counts, np.maximum(counts * n_rows // len(labels), least))
