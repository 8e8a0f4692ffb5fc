"""`suggest`: the samples whose labels would help most."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.utils import check_random_state

from lexatom.models.labels import UNLABELLED
from lexatom.solvers.rows import class_means, squared_lengths, unit_rows
from lexatom.trust.access import comparable_rows, unwrap
from lexatom.trust.guesser import similarity, with_surroundings
from lexatom.trust.herding import herd
from lexatom.trust.labeller import Labeller
from lexatom.trust.review import Review, review
from lexatom.trust.unnamed import find_unnamed, neighbourhoods
from lexatom.types import Floats, Indices, Seed

MAX_SUGGESTIONS = 1000

_MAX_CANDIDATES, _MAX_LABELLED = 4096, 1024
# The rest are set by hand.
_SOFTENING = 0.85  # Calibrated doubt is near 0 for most samples, and yet some of those are wrong.
_MIN_GROUP, _MIN_GROUP_SHARE = 5, 0.005  # Candidates, and their share of all.
# Many samples that agree need less evidence each than one alone, and one label settles it.
_MEMBER_CHANCE, _GROUP_CHANCE, _GROUP_EVIDENCE = 0.15, 0.25, 0.4
_GROUP_COHESION = 0.6  # As a share of that of the known classes.


class Suggestions(NamedTuple):
    """What to label next.

    Attributes
    ----------
    samples : ndarray
        Rows of X, the most useful first, and then the audit.
    reasons : ndarray of {"unnamed group", "uncertain", "typical", "audit"}
    guesses, confidence : ndarray
        The model's label for each, and its confidence.
    groups : list of ndarray
        Rows of X that look like one unnamed class each; largest first, and typical members first.
    """

    samples: Indices
    reasons: NDArray[Any]
    guesses: NDArray[Any]
    confidence: Floats
    groups: list[Indices]


def suggest(
    model: Any, X: ArrayLike, y: ArrayLike, n: int = 7, *, audit: int = 0, random_state: Seed = 0
) -> Suggestions:
    """Choose the unlabelled samples whose labels would settle the most doubt.

    Parameters
    ----------
    model : classifier
        Any of lexatom's, fitted, or a Pipeline that ends in one.
    X, y : array-like
        Raw samples and the labels so far, usually as given to `fit`. -1, NaN, None and "" mark
        the samples to choose from.
    n : int, default=7
        How many to choose, at most 1,000. Up to half stand for groups that look like a class.
    audit : int, default=0
        How many more to draw at random. The share of their guesses that prove right is an
        unbiased estimate of the accuracy.
    random_state : int, RandomState or None, default=0
        Draws the audit, and the candidates from a large pool.

    Returns
    -------
    Suggestions
    """
    check_counts(n, audit)
    return suggest_from(model, X, review(model, X, y), n, audit, random_state)


def check_counts(n: int, audit: int) -> None:
    """Refuse, before any work, counts that `suggest` cannot meet."""
    for name, count in (("n", n), ("audit", audit)):
        if not isinstance(count, int | np.integer) or not 0 <= count <= MAX_SUGGESTIONS:
            raise ValueError(f"{name} must be from 0 to {MAX_SUGGESTIONS:,}, not {count!r}.")


def suggest_from(
    model: Any, X: ArrayLike, found: Review, n: int, audit: int, random_state: Seed
) -> Suggestions:
    """`suggest`, given the review of X."""
    rng = check_random_state(random_state)
    chosen, is_open = _choose_rows(found, rng), found.source == "predicted"
    classifier, samples = unwrap(model, X)
    features = unit_rows(comparable_rows(classifier, samples[chosen]).astype(np.float32))
    if len(chosen) > 1:
        features = with_surroundings(features, neighbourhoods(features)[0])
    softened = found.probabilities[chosen] ** _SOFTENING
    sureness = softened.max(axis=1) / softened.sum(axis=1) * (1 - found.novelty[chosen] ** 2)

    def pick(n_picks: int, taken: Indices) -> Indices:
        is_free = is_open[chosen] & ~np.isin(chosen, taken)
        free, doubt = np.flatnonzero(is_free), 1 - sureness[is_free] + 1e-6
        cover = similarity(features[free], features[~is_free]).max(axis=1, initial=0)
        return chosen[free[herd(features, free, doubt, cover, n_picks, rng)]]

    groups = _find_groups(features, found.unnamed[chosen] * is_open[chosen], found.label[chosen])
    return _gather(found, [chosen[group] for group in groups], pick, n, audit, rng)


def suggest_with(labeller: Labeller, found: Review, n: int, audit: int, seed: Seed) -> Suggestions:
    """`suggest` without a fitted model, given the review of a `Labeller`."""
    rng, pool = check_random_state(seed), labeller.pool
    given, labels = labeller.labelling.given, labeller.labelling.labels
    chosen, groups = _choose_rows(found, rng), []
    if len(np.unique(given[chosen][given[chosen] != UNLABELLED])) == len(found.classes) > 1:
        samples = pool.samples[chosen]
        features = pool.features[samples]
        unnamed = find_unnamed(features, given[chosen], labels[chosen], pool.groups[samples])
        chances = unnamed.chances * (given[chosen] == UNLABELLED)
        groups = [chosen[group] for group in _find_groups(features, chances, labels[chosen])]
    return _gather(found, groups, labeller.pick, n, audit, rng)


def _choose_rows(found: Review, rng: np.random.RandomState) -> Indices:
    """Some rows without a label and some with one; of a set of copies, one."""
    is_open = found.source == "predicted"
    if not is_open.any():
        raise ValueError("Every sample has a label already, so there is nothing to suggest.")
    order = np.argsort(is_open, kind="stable")
    rows = rng.permutation(order[np.unique(found.originals[order], return_index=True)[1]])
    return np.r_[rows[is_open[rows]][:_MAX_CANDIDATES], rows[~is_open[rows]][:_MAX_LABELLED]]


def _gather(
    found: Review,
    groups: list[Indices],
    pick: Callable[[int, Indices], Indices],
    n: int,
    audit: int,
    rng: np.random.RandomState,
) -> Suggestions:
    """The audit, a member of each of the largest groups, and picks for the rest."""
    audited = rng.permutation(np.flatnonzero(found.source == "predicted"))[:audit]
    free = (group[~np.isin(group, audited)] for group in groups)
    members = np.array([group[0] for group in free if len(group)][: -(-n // 2)], np.intp)
    picks = pick(n - len(members), np.r_[members, audited])
    samples = np.r_[members, picks, audited]
    reasons = ["unnamed group", "uncertain" if len(found.classes) > 1 else "typical", "audit"]
    counts = len(members), len(picks), len(audited)
    return Suggestions(
        samples, np.repeat(reasons, counts), found.label[samples], found.confidence[samples], groups
    )


def _find_groups(features: Floats, chances: Floats, labels: NDArray[Any]) -> list[Indices]:
    """Clusters of likely unnamed rows that hold together about as well as a known class does."""
    novel = np.flatnonzero(chances >= _MEMBER_CHANCE)
    if len(novel) < _MIN_GROUP:
        return []
    directions, labels = unit_rows(features), np.unique(labels.astype(str), return_inverse=True)[1]
    cohesion = np.mean(squared_lengths(class_means(directions, labels, labels.max() + 1))[labels])
    cosines = directions[novel] @ directions[novel].T
    tree = linkage(squareform(np.maximum(1 - cosines, 0), checks=False), "average")
    clusters = fcluster(tree, 1 - _GROUP_COHESION * cohesion, "distance")
    sizes, groups = np.bincount(clusters), []
    n_large = np.sum(sizes >= max(_MIN_GROUP, _MIN_GROUP_SHARE * len(features)))
    for cluster in np.argsort(-sizes, kind="stable")[:n_large]:
        members = np.flatnonzero(clusters == cluster)
        excess = chances[novel[members]].mean() - _GROUP_CHANCE
        if excess * np.sqrt(len(members)) >= _GROUP_EVIDENCE:
            typicality = cosines[np.ix_(members, members)].sum(axis=1)
            groups.append(novel[members[np.argsort(-typicality)]])
    return groups
