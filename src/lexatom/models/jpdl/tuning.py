"""Choosing the views, the kernel and the subspace, by leave-one-out scores that need no refit."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from lexatom.features.projection import Subspace
from lexatom.features.views import BRIGHTNESS, FeatureViews
from lexatom.models.jpdl.sizes import Draw, draw_rows
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.sampling import has_classmates
from lexatom.models.selection import choose_if_clearly_better, paired_lead, soft_error
from lexatom.models.training_set import TrainingSet
from lexatom.runtime.progress import track
from lexatom.runtime.threads import single_threaded_blas
from lexatom.solvers.gaussian import shifted_kernel, squared_distances
from lexatom.solvers.ridge import KernelRidge
from lexatom.solvers.rows import class_means
from lexatom.types import Floats, Indices, Mask

# Grids for rows whose mean squared distance is 2, and where the search starts on them.
GAMMAS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
RIDGES = (0.002, 0.02, 0.2, 2.0, 20.0)
_FIRST_GAMMA, _FIRST_RIDGE = 0.3, 0.02
# A trial costs the cube of its rows. It takes a third of them, within these bounds.
_TRIAL_ROWS, _TRIAL_CLASSES = (1000, 2000), 100
# At this width a typical pair has a kernel value of exp(-20), and two tied classes score 0.5.
_NARROW_GAMMA, _ERROR_OF_A_TIE = 10.0, 0.5
# How much error the absolute brightness must save, to be worth a model that exposure can mislead.
_BRIGHTNESS_GAIN = 0.05
_CLEAR_LEAD = 2.0  # In standard errors. The next set of landmarks costs 4 times as much.


class Conditioning(NamedTuple):
    """What the subspace is built from. A `gamma` of 0 is the linear kernel."""

    views: tuple[str, ...]
    gamma: float
    ridge: float


def grow_subspace(
    span: Callable[[Indices], Subspace], landmarks: Sequence[Indices], labels: Indices
) -> Subspace:
    """Span each set of landmarks in turn, until one gains too little on left-out rows."""

    def hits(space: Subspace) -> Mask:
        rows = space.unseen[:, : labels.max()]
        means = class_means(rows, labels, labels.max() + 1)
        return squared_distances(rows, means).argmin(axis=1) == labels

    spaces: list[Subspace] = []
    for places in landmarks:
        if len(spaces) > 1 and paired_lead(hits(spaces[-1]), hits(spaces[-2])) < _CLEAR_LEAD:
            break
        spaces.append(span(places))
    return spaces[-1]


@single_threaded_blas()
def choose_shape(
    space: Subspace, draw: Draw, dimensions: Sequence[int], spreads: Sequence[float]
) -> tuple[int, float]:
    """The dimension and the spread, judged by one-atom codes over the starting atoms."""
    labels, sources = draw.labels, draw.sources
    is_judged = has_classmates(labels, draw.groups)
    if not is_judged.any():
        return min(dimensions[0], space.seen.shape[1]), spreads[0]
    starts = np.unique(labels[sources], return_index=True)[1]
    dimensions = [min(size, space.seen.shape[1]) for size in dimensions]

    def scores(size: int, spread: float) -> Floats:
        atoms, queries = (
            space.lift(size).apply(rows[:, :size]).astype(np.float32)
            for rows in (space.coordinates(spread)[sources], space.unseen)
        )
        similarities = queries @ atoms.T
        similarities[draw.groups[:, None] == draw.groups[sources]] = -1
        return np.maximum.reduceat(similarities, starts, axis=1)[is_judged]

    labels = labels[is_judged]
    spread = choose_if_clearly_better(spreads, lambda value: scores(dimensions[0], value), labels)
    return choose_if_clearly_better(dimensions, lambda size: scores(size, spread), labels), spread


@single_threaded_blas()
def choose_conditioning(
    training: TrainingSet,
    describers: dict[tuple[str, ...], FeatureViews],
    gammas: Sequence[float],
    ridges: Sequence[float],
    rng: np.random.RandomState,
) -> Conditioning:
    """Add views while they help, best first; then walk `gamma` and `ridge` downhill.

    A candidate is judged by kernel ridge regression on a sample of the rows. That is the same
    kernel LDA that builds the subspace, so it ranks candidates as a full fit would.
    """
    if len(describers) == len(gammas) == len(ridges) == 1:
        return Conditioning(next(iter(describers)), gammas[0], ridges[0])
    error = cache(_Trial(training, describers, rng).error)
    gamma = _FIRST_GAMMA if _FIRST_GAMMA in gammas else gammas[0]
    ridge = _FIRST_RIDGE if _FIRST_RIDGE in ridges else ridges[0]
    exposed = (BRIGHTNESS,)
    options = [views for views in describers if views != exposed] or [exposed]
    alone = {views: error((views,), gamma, ridge) for views in track(options, "Trying views")}
    first, *others = sorted(alone, key=alone.__getitem__)
    kept: tuple[tuple[str, ...], ...] = (first,)
    for views in others:
        if error((*kept, views), gamma, ridge) <= error(kept, gamma, ridge):
            kept = (*kept, views)
    target = error(kept, gamma, ridge) - _BRIGHTNESS_GAIN
    if exposed in describers and exposed not in kept and target > 0:
        trials = (*kept, exposed), (exposed,)
        kept = next((views for views in trials if error(views, gamma, ridge) < target), kept)
    narrowed = _walk_downhill(lambda value: error(kept, value, ridge), gammas, gamma)
    # A kernel too narrow to see any neighbour ties all classes, which must not pass for progress.
    if narrowed < _NARROW_GAMMA or error(kept, narrowed, ridge) < _ERROR_OF_A_TIE:
        gamma = narrowed
    ridge = _walk_downhill(lambda value: error(kept, gamma, value), ridges, ridge)
    return Conditioning(sum(kept, ()), gamma, ridge)


class _Trial:
    """A sample of the rows, and the distances between them in each view."""

    def __init__(
        self,
        training: TrainingSet,
        describers: dict[tuple[str, ...], FeatureViews],
        rng: np.random.RandomState,
    ) -> None:
        labels = training.labels
        counts = np.bincount(labels[labels != UNLABELLED])
        classes = np.lexsort((rng.rand(len(counts)), counts == 1))[:_TRIAL_CLASSES]
        pool = np.flatnonzero(np.isin(labels, classes))
        size = int(np.clip(len(labels) // 3, *_TRIAL_ROWS))
        drawn = pool[draw_rows(labels[pool], size, 4, rng)]
        self.labels = np.unique(labels[drawn], return_inverse=True)[1]
        self.samples, self.groups = training.samples[drawn], training.groups[drawn]
        self.describers = describers
        self.judged = has_classmates(self.labels, self.groups)
        self.distances: dict[tuple[str, ...], Floats] = {}

    def error(self, kept: tuple[tuple[str, ...], ...], gamma: float, ridge: float) -> float:
        if not self.judged.any():
            return 0.0
        for views in set(kept) - self.distances.keys():
            rows = self.describers[views].fit_rows(self.samples).astype(np.float32, copy=False)
            self.distances[views] = squared_distances(rows, rows)
        distances = reduce(np.add, (self.distances[views] for views in kept)) / len(kept)
        regression = KernelRidge(centred_kernel(distances, gamma), ridge, self.groups)
        scores = held_out_scores(regression, one_hot(self.labels, self.labels.max() + 1))
        return soft_error(scores[self.judged], self.labels[self.judged])


def centred_kernel(distances: Floats, gamma: float) -> Floats:
    """The `shifted_kernel` of rows about their mean, with room for an intercept."""
    kernel = shifted_kernel(distances, gamma)
    means = kernel.mean(axis=0)
    kernel -= means
    # The added 1 is the intercept's prior variance, next to which the ridge is negligible.
    kernel -= (means - means.mean() - 1)[:, None]
    return kernel


def held_out_scores(regression: KernelRidge, targets: Floats) -> Floats:
    """What a regression on a `centred_kernel` predicts for each row from the other groups."""
    mean = targets.mean(axis=0)
    return regression.left_out(targets - mean) + mean


def _walk_downhill(error: Callable[[float], float], values: Sequence[float], start: float) -> float:
    place = values.index(start)
    for step in (1, -1):
        while 0 <= place + step < len(values) and error(values[place + step]) < error(
            values[place]
        ):
            place += step
    return values[place]
