"""Our way to label a pool: first guesses, class shares, dynamic labels, and their weighted sum.

Each step runs once for each fold of hidden labels, on a sample of the pool, and once with all the
labels. The folds supply the evidence for the next step, and the scores for calibration.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lexatom.models.calibration import PoolSigns, predicted_shares, softmax
from lexatom.models.chain import Chain
from lexatom.models.dldl.label_block import (
    FIRST_SHARPNESS,
    LAST_SHARPNESS,
    N_ROUNDS,
    LabelBlock,
    balance,
    favour_small_classes,
    with_labels,
)
from lexatom.models.dldl.label_rules import FOLD_PACE, N_FOLDS, LabelRule, Outcome, Probes
from lexatom.models.dldl.learners import Learners, weigh
from lexatom.models.dldl.pool import Pool, by_locality
from lexatom.models.dldl.rules import (
    ForestChain,
    PoolRule,
    SharedDictionary,
    flatten,
    neighbour_mean,
)
from lexatom.models.dldl.shares import Shares, estimate_shares, known_shares
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import choose_sample, hiding_folds
from lexatom.solvers.ridge import Ridge
from lexatom.solvers.rows import drawn
from lexatom.types import Floats, Indices, Mask

_FEWEST_PROBES, _MOST_PROBES = 50, 512  # They give a mean confidence to about one point at best.
_MAX_VOTERS = 4096
_N_TREES, _N_FOLD_TREES = 200, 100
_ROUNDS_PER_UPDATE = 2

# Prior weights, which a few dozen hidden labels overrule. These and the constants below were chosen
# on the development half of the breadth benchmark, and those of narrow signals on infrared spectra.
_PRIORS = {
    "table": {"propagation": 1.3, "linear": 0.4, "forest": 2.0, "dynamic": 1.5},
    "narrow signal": {"propagation": 3.0, "linear": 0.4, "forest": 1.0, "dynamic": 2.5},
    "wide signal": {"propagation": 1.3, "linear": 0.25, "dynamic": 5.0},
}
_FAIR_SKILL, _DOUBT = 0.6, 6.0
_CLEAR_LEAD, _DOMINANCE = 1.5, 3.0
_COUNT_SMOOTHING, _N_COUNT_STEPS = 0.7, 3
_VOTE_WEIGHT = (0.5, 1.0)  # At locality 0 and 1.


class FirstGuess:
    """What the labels say before any is guessed: scores to start from, and the class shares.

    It needs no codes, so the dictionary's rounds and the final labelling share it.
    """

    def __init__(
        self,
        pool: Pool,
        labels: Indices,
        groups: Indices,
        sample: Indices,
        prior: Floats | None,
        n_folds: int = N_FOLDS,
    ) -> None:
        self.sample, self.sampled_pool = sample, pool.part(sample)
        counts = np.bincount(labels[labels != UNLABELLED])
        self.priors = _priors(pool.space.kind, counts.mean())
        self.learners = Learners(pool, labels, sample, _N_TREES)
        given, everyone = labels[sample], np.arange(len(sample))
        self.folds = hiding_folds(given, n_folds, groups[sample])
        self.blind = [
            Learners(
                self.sampled_pool, np.where(hidden, UNLABELLED, given), everyone, _N_FOLD_TREES
            )
            for _, hidden in self.folds
        ]
        self.tests = [(rows, given[rows]) for rows, hidden in self.folds if hidden.any()]
        self._test_weights = pool.weights[sample[np.concatenate([rows for rows, _ in self.folds])]]
        self._weights = self.weigh([each.scores for each in self.blind])
        wins, recall = self._count(given == UNLABELLED)
        if recall is not None:
            # Labels that hardly beat chance show classes that do not follow the pool's clusters.
            skill = (recall * len(counts) - 1) / (len(counts) - 1)
            self.priors = _favour_labels(self.priors, np.exp(_DOUBT * max(0, _FAIR_SKILL - skill)))
        if prior is None:
            self.shares = estimate_shares(wins, recall, counts, len(labels))
        else:
            self.shares = known_shares(prior, counts, len(labels))

    def start(self, learners: Learners) -> Floats:
        offsets = _weighted_sum(learners.prior_offsets(self.shares), self._weights)
        return _weighted_sum(learners.scores, self._weights) + offsets

    def weigh(self, folds: list[dict[str, Floats]]) -> dict[str, float]:
        """The weight of each learner, given its scores in each fold."""
        by_name = {name: [fold[name] for fold in folds] for name in folds[0]}
        return weigh(by_name, self.tests, self.priors, self._test_weights)

    def _count(self, is_open: Indices) -> tuple[Indices, float | None]:
        """How many unlabelled rows each class wins in each fold, and the held-out mean recall."""
        guesses = np.array([self._unbiased_guesses(each) for each in self.blind])
        n_classes = self.learners.labels.max() + 1
        wins = np.array([np.bincount(fold[is_open], minlength=n_classes) for fold in guesses])
        if not self.tests:
            return wins, None
        truth = np.concatenate([labels for _, labels in self.tests])
        found = [fold[rows] for fold, (rows, _) in zip(guesses, self.tests, strict=True)]
        weights = self._test_weights / np.bincount(truth, self._test_weights)[truth]
        recall = np.average(np.concatenate(found) == truth, weights=weights)
        return wins, float(recall * len(truth) + 1) / (len(truth) + 1 + 1 / n_classes)

    def _unbiased_guesses(self, learners: Learners) -> Indices:
        """Propagation leans towards even shares, so it counts half here. Smoothing stands in."""
        weights = self._weights | {"propagation": self._weights["propagation"] / 2}
        first = scores = _weighted_sum(learners.scores, weights)
        for _ in range(_N_COUNT_STEPS):
            scores = first + _COUNT_SMOOTHING * (
                self.sampled_pool.diffusion.average(scores) - first
            )
        return scores.argmax(axis=1)


class SharpenedLabels(LabelRule):
    """F for the dictionary's rounds: the label block, taught by the rows and their latest codes."""

    def __init__(self, first: FirstGuess) -> None:
        self.pool, self.labels = first.sampled_pool, first.learners.labels[first.sample]
        start = first.start(first.learners)[first.sample]
        self._block = LabelBlock(self.pool, self.labels, start, first.shares)
        self.targets = self._block.targets()

    def update(self, codes: Floats, classifier: Floats) -> None:
        ridge = self.pool.with_codes(codes).ridge(self.labels)
        self._block.improve(ridge.left_out, _ROUNDS_PER_UPDATE)
        self.targets = self._block.targets()


class Ensemble:
    """The settled dynamic labels, and the learners that saw labels only, weighed by evidence.

    The folds use `blind_codes` of the sampled rows, over atoms that no label has shaped. Learned
    atoms remember the hidden labels, which made those look 4 points easier than other rows.
    """

    def __init__(self, pool: Pool, first: FirstGuess, blind_codes: Floats) -> None:
        self._first, labels = first, first.learners.labels
        self._whole = _Members(pool, pool.ridge(labels), first, first.learners, pace=1)
        pool = first.sampled_pool.with_codes(blind_codes)
        ridge = pool.ridge(labels[first.sample])  # Folds may share it: it holds no label's value.
        self._blind = [_Members(pool, ridge, first, each, FOLD_PACE) for each in first.blind]
        # Where few rows lack a label, only the hidden ones can show how to balance a learner.
        labelled_share = np.mean(labels != UNLABELLED, dtype=np.float32)
        for name, offsets in self._whole.offsets.items():
            blind = np.mean([each.offsets[name] for each in self._blind], axis=0)
            offsets += labelled_share * (blind - offsets)
        self.weights = first.weigh([each.scores() for each in self._blind])

    def guesses(self) -> tuple[Indices, list[Indices]]:
        """The class of each row; and that of each sampled row while each fold is hidden."""
        whole, *blind = (
            each.targets(self.weights).argmax(axis=1) for each in (self._whole, *self._blind)
        )
        return whole, blind

    def consult(self, judged: Indices, beliefs: Floats) -> None:
        """Run more rounds, in which another classifier is half of the teacher on some rows."""

        def teacher(targets: Floats) -> Floats:
            scores = self._whole.ridge.left_out(targets)
            scores[judged] = (scores[judged] + beliefs) / 2
            return scores

        for block in self._whole.blocks.values():
            block.improve(teacher, _ROUNDS_PER_UPDATE)

    def outcome(self) -> Outcome:
        folds = [rows for rows, _ in self._first.folds]
        pairs = list(zip(self._blind, folds, strict=True))
        in_pool = np.vstack([each.pool_scores(self.weights)[rows] for each, rows in pairs])
        as_queries = np.vstack([each.query_scores(self.weights, rows) for each, rows in pairs])
        tested = self._first.sample[np.concatenate(folds)]
        order = np.argsort(tested)
        scores = self._whole.pool_scores(self.weights).astype(self._whole.pool.rows.dtype)
        return Outcome(scores, tested[order], in_pool[order], as_queries[order], self._probe())

    def _probe(self) -> Probes | None:
        sample = self._first.sample
        is_open = self._whole.learners.labels[sample] == UNLABELLED
        if is_open.sum() < _FEWEST_PROBES:
            return None
        rows = drawn(sample[is_open], _MOST_PROBES)
        return Probes(rows, self._whole.query_scores(self.weights, rows), self._signs(is_open))

    def _signs(self, is_open: Mask) -> PoolSigns:
        """From the sampled rows that have no label."""
        scores = self._whole.pool_scores(self.weights)[self._first.sample[is_open]]

        def kept(others: Iterable[Floats]) -> float:
            guesses = [each[is_open].argmax(axis=1) for each in others]
            return float(np.mean(guesses == scores.argmax(axis=1)))

        # The share that changes grows as the root of the odds that a label is hidden.
        changed = 1 - kept(each.pool_scores(self.weights) for each in self._blind)
        shares = self._first.shares
        drift = float(np.abs(predicted_shares(scores) - shares.values).sum() / 2)
        return PoolSigns(
            1 - changed * ((len(self._blind) - 1) / 4) ** 0.5,
            kept(each.learners.scores["linear"] + each.offsets["linear"] for each in self._blind),
            drift if shares.deviation else None,
        )

    def chain(self, dictionary: SharedDictionary) -> Chain:
        """The same ensemble, for new samples."""
        whole, weights = self._whole, self.weights
        pool, learners, targets = whole.pool, whole.learners, whole.targets(weights)
        linear_weight, vote_weight = whole.distilled_weights(weights)
        coefficients = linear_weight * whole.balanced(whole.ridge.solve(targets), targets)
        coefficients[np.r_[: pool.rows.shape[1], -1]] += weights["linear"] * learners.coefficients
        coefficients[-1] += sum(weights[name] * each for name, each in whole.offsets.items())
        voters, dtype = choose_sample(learners.labels, _MAX_VOTERS), pool.rows.dtype
        rule = PoolRule(
            dictionary,
            coefficients.astype(dtype),
            pool.code_weight,
            pool.rows[voters].astype(np.float32, copy=False),
            (vote_weight * targets[voters]).astype(dtype),
            whole.is_reached[voters].astype(dtype),
        )
        stages = pool.space.conditioning, pool.space.projection
        if learners.forest is None:
            return Chain(*stages, rule)
        forest, weight = learners.forest, weights["forest"]
        forest = replace(forest, weight=weight * forest.weight, offsets=weight * forest.offsets)
        return ForestChain(*stages, rule, forest=forest)


class _Members:
    """The learners of the ensemble for one set of labels, each balanced towards the shares."""

    def __init__(
        self, pool: Pool, ridge: Ridge, first: FirstGuess, learners: Learners, pace: int
    ) -> None:
        self.pool, self.ridge, self.learners = pool, ridge, learners
        self._certainty = first.shares.certainty
        labels, start = learners.labels, first.start(learners)
        self.is_reached = pool.diffusion.reached_from(labels != UNLABELLED)
        self.offsets = learners.prior_offsets(first.shares)
        for name, offsets in self.offsets.items():
            offsets += balance(
                learners.scores[name] + offsets, labels, first.shares, FIRST_SHARPNESS
            )
        self._propagated = spread = learners.scores["propagation"]
        if not first.shares.deviation:  # It is kept as a check on shares that are only estimated.
            self._propagated = spread + balance(spread, labels, first.shares, LAST_SHARPNESS)
        self.blocks = {
            name: LabelBlock(pool, labels, start, shares)
            for name, shares in _candidate_shares(first.shares).items()
        }
        for block in self.blocks.values():
            block.improve(ridge.left_out, N_ROUNDS, pace)

    def scores(self) -> dict[str, Floats]:
        direct = {name: self.learners.scores[name] + each for name, each in self.offsets.items()}
        if self.learners.forest is not None:  # On embeddings, the dynamic labels did better.
            direct["propagation"] = self._propagated
        return direct | {name: block.scores() for name, block in self.blocks.items()}

    def pool_scores(self, weights: dict[str, float]) -> Floats:
        return flatten(_weighted_sum(self.scores(), weights), self.is_reached[:, None])

    def targets(self, weights: dict[str, float]) -> Floats:
        scores = _weighted_sum(self.scores(), weights)
        return with_labels(softmax(scores, 1 / LAST_SHARPNESS), self.learners.labels)

    def distilled_weights(self, weights: dict[str, float]) -> tuple[float, float]:
        """The pool's labels reach a query through the teacher and its neighbours' votes."""
        dynamic = 1 - sum(weights[name] for name in self.offsets)
        return dynamic, dynamic * by_locality(self.pool.locality, _VOTE_WEIGHT)

    def balanced(self, scores: Floats, targets: Floats) -> Floats:
        """The teacher's scores for queries. No rounds follow, so small classes get some favour."""
        return favour_small_classes(scores, targets, (1 + self._certainty) / 2)

    def query_scores(self, weights: dict[str, float], chosen: Indices) -> Floats:
        """What the `chain` would give some rows if they were not in the pool."""
        rows, targets = self.pool.rows, self.targets(weights)
        linear_weight, vote_weight = self.distilled_weights(weights)
        scores = linear_weight * self.balanced(self.ridge.left_out(targets)[chosen], targets)
        scores += vote_weight * neighbour_mean(rows[chosen], rows, targets, n_skipped=1)
        for name, offsets in self.offsets.items():
            scores += weights[name] * (self.learners.scores[name][chosen] + offsets)
        return scores


def _priors(kind: str, labels_per_class: float) -> dict[str, float]:
    """The fewer the labels, the less is expected of the learners that ignore the pool."""
    factor = 2 * (labels_per_class - 0.9) / (labels_per_class + 3)  # 1 at five labels a class.
    return _favour_labels(_PRIORS[kind] | {"dominated": _PRIORS[kind]["dynamic"] / 2}, factor)


def _favour_labels(priors: dict[str, float], factor: float) -> dict[str, float]:
    return priors | {name: factor * priors[name] for name in ("linear", "forest") if name in priors}


def _candidate_shares(shares: Shares) -> dict[str, Shares]:
    """The estimate and, if one class clearly leads it, shares in which that class leads by more.

    Counts understate a dominant class, because it is broad and the others take its fringes.
    """
    second, first = np.sort(shares.values)[-2:]
    if not shares.deviation or first < _CLEAR_LEAD * second:
        return {"dynamic": shares}
    values = shares.values * np.where(shares.values == first, _DOMINANCE, 1)
    return {"dynamic": shares, "dominated": shares._replace(values=values / values.sum())}


def _weighted_sum(scores: dict[str, Floats], weights: dict[str, float]) -> Floats:
    first, *others = (weights[name] * each for name, each in scores.items())
    return sum(others, first)
