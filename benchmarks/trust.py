"""How well `review` and `suggest` serve an analyst who has 5 labels per class.

    python benchmarks/trust.py [FOLDER] [--data ucm rsscn7] [--only active] [--seeds 0 1 2 3 4]

Of each class's other samples, half are the unlabelled pool and half are new to the model. Exits 1
if a floor is missed; the floors are for UC Merced.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from common import make_parser
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

import lexatom
from lexatom import catalogue
from lexatom.experiments.datasets import load_corpus
from lexatom.experiments.protocols import Corpus, HeldOut, Protocol
from lexatom.models.calibration import fit_temperature, softmax
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import rank_in_class
from lexatom.types import Floats, Indices

Measures = Iterator[tuple[str, float]]

N_BINS = 15
N_ROUNDS, N_PICKS = 6, 7
#: Measure -> (lowest, highest) mean that is allowed.
FLOORS = {
    "calibration error, DLDL": (0, 0.03),
    "estimate's error, pool": (0, 2.5),
    "estimate's error, new samples": (0, 2.5),
    "estimate's error, after active picks": (0, 2.5),
    "novelty AUROC, in the pool": (0.87, 1),
    "novelty AUROC, not in the pool": (0.90, 1),
    "accuracy after active picks": (93, 100),
    "lead over random picks": (0.01, 100),
}


class Task(NamedTuple):
    """Training samples with their given and their true labels, and new samples."""

    X: Floats
    given: Indices
    truth: Indices
    X_new: Floats
    truth_new: Indices

    def fit(self) -> Any:
        return lexatom.DLDL(random_state=0).fit(self.X, self.given)

    def unlabelled(self) -> tuple[Floats, Indices]:
        """The new samples and then the pool, with their true labels."""
        is_open = self.given == UNLABELLED
        return np.vstack([self.X_new, self.X[is_open]]), np.r_[self.truth_new, self.truth[is_open]]

    def accuracy(self, model: Any) -> float:
        return 100 * model.score(self.X_new, self.truth_new)


def draw(corpus: Corpus, seed: int, n_labelled: int = 5) -> Task:
    class_size = len(corpus.labels) / len(corpus.classes)
    division = HeldOut((1 - n_labelled / class_size) / 2, n_labelled)
    labelled, pool, new = Protocol(division).roles(corpus, seed)
    train = np.sort(np.r_[labelled, pool])
    X, y = corpus.rows.astype(np.float32), corpus.labels
    given = np.where(np.isin(train, labelled), y[train], UNLABELLED)
    return Task(X[train], given, y[train], X[new], y[new])


def calibration_error(probabilities: Floats, truth: Indices) -> float:
    confidence, is_right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum(N_BINS * confidence, N_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def logistic_baseline(task: Task, X: Floats) -> Floats:
    """Probabilities from logistic regression on 128 principal components, with a temperature."""
    reduce, is_given = PCA(128, random_state=0).fit(task.X).transform, task.given != UNLABELLED
    rows, labels = normalize(reduce(task.X[is_given])), task.given[is_given]
    model = LogisticRegression(C=10, max_iter=1000)
    held_out = cross_val_predict(model, rows, labels, method="decision_function")
    scores = model.fit(rows, labels).decision_function(normalize(reduce(X)))
    return softmax(scores, fit_temperature(held_out, labels))


def judge_estimate(found: Any, truth: Indices, case: str) -> Measures:
    accuracy = np.mean((found.label == truth)[found.source == "predicted"])
    yield f"true accuracy, {case}", 100 * accuracy
    yield f"estimate, {case}", 100 * found.accuracy.value
    yield f"estimate's error, {case}", 100 * abs(found.accuracy.value - accuracy)
    yield f"interval's width, {case}", 100 * (found.accuracy.high - found.accuracy.low)
    yield f"interval's coverage, {case}", found.accuracy.low <= accuracy <= found.accuracy.high
    is_open = found.source == "predicted"
    is_ok, is_right = is_open & (found.status == "ok"), found.label == truth
    yield f"share ok, {case}", 100 * is_ok[is_open].mean()
    yield f"wrong among ok, {case}", 100 * np.sum(is_ok & ~is_right) / max(is_ok.sum(), 1)
    for name, classes in (("precision", found.label), ("recall", truth)):
        held = [
            each.low <= is_right[is_open & (classes == label)].mean() <= each.high
            for label, each in getattr(found, name).items()
            if np.any(is_open & (classes == label))
        ]
        yield f"coverage of {name}, {case}", np.mean(held)


def cross_validated(found: Any) -> float:
    return 100 * np.mean((found.predicted == found.label)[found.source == "given"])


def calibration(corpus: Corpus, seed: int) -> Measures:
    task = draw(corpus, seed)
    model, (X, truth) = task.fit(), task.unlabelled()
    ours = model.predict_proba(X)
    # Labels drawn from the probabilities show how much of the error is chance.
    drawn = np.argmax(np.log(ours) + np.random.default_rng(seed).gumbel(size=ours.shape), axis=1)
    contenders = {
        "DLDL": (ours, truth),
        "logistic regression": (logistic_baseline(task, X), truth),
        "chance": (ours, drawn),
    }
    for name, (probabilities, labels) in contenders.items():
        yield f"calibration error, {name}", calibration_error(probabilities, labels)
        unseen = probabilities[: len(task.X_new)], labels[: len(task.X_new)]
        yield f"calibration error, {name}, new samples alone", calibration_error(*unseen)
    yield from judge_estimate(lexatom.review(model, task.X, task.given), task.truth, "pool")
    new = lexatom.review(model, task.X_new)
    yield from judge_estimate(new, task.truth_new, "new samples")
    yield "share called novel, known classes", np.mean(new.status == "novel")
    yield "batch warning, known classes", bool(new.notes)
    some = np.random.default_rng(seed).permutation(len(corpus.classes))[:3]
    batches = task.truth_new == some[0], np.isin(task.truth_new, some)
    warned = [bool(lexatom.review(model, task.X_new[batch]).notes) for batch in batches]
    yield "batch warning, one or three known classes", np.mean(warned)


def novelty(corpus: Corpus, seed: int) -> Measures:
    """About a quarter of the classes get no label."""
    task, n_classes = draw(corpus, seed), len(corpus.classes)
    withheld = np.random.default_rng(seed).permutation(n_classes)[: round(n_classes / 4)]
    is_unnamed = np.isin(task.truth, withheld)
    task = task._replace(given=np.where(is_unnamed, UNLABELLED, task.given))
    model, is_open = task.fit(), task.given == UNLABELLED
    found = lexatom.review(model, task.X, task.given)
    yield "novelty AUROC, in the pool", roc_auc_score(is_unnamed[is_open], found.novelty[is_open])
    yield from judge_estimate(found, task.truth, "unnamed classes in the pool")
    yield "cross-validation, unnamed classes in the pool", cross_validated(found)
    picks = lexatom.suggest(model, task.X, task.given, N_PICKS).samples
    yield "unnamed classes among the first picks", np.isin(withheld, task.truth[picks]).mean()

    model = task._replace(X=task.X[~is_unnamed], given=task.given[~is_unnamed]).fit()
    new, is_foreign = lexatom.review(model, task.X_new), np.isin(task.truth_new, withheld)
    yield "novelty AUROC, not in the pool", roc_auc_score(is_foreign, new.novelty)
    yield from judge_estimate(new, task.truth_new, "foreign classes in the batch")
    yield "batch warning, foreign classes", bool(new.notes)
    yield "share ok of the foreign samples", np.mean(new.status[is_foreign] == "ok")


def dominant(corpus: Corpus, seed: int) -> Measures:
    """One class keeps all its samples, and each other one only 5 unlabelled ones."""
    task = draw(corpus, seed)
    ranks = rank_in_class(2 * task.truth + (task.given != UNLABELLED))
    largest = np.random.default_rng(seed).integers(len(corpus.classes))
    X = np.vstack([task.X, task.X_new[task.truth_new == largest]])
    truth, given = np.full((2, len(X)), [[largest], [UNLABELLED]])
    truth[: len(ranks)], given[: len(ranks)] = task.truth, task.given
    kept = (truth == largest) | np.r_[ranks < 5, np.zeros(len(X) - len(ranks), bool)]
    task = task._replace(X=X[kept], truth=truth[kept], given=given[kept])
    found = lexatom.review(task.fit(), task.X, task.given)
    yield from judge_estimate(found, task.truth, "one dominant class")


def active(corpus: Corpus, seed: int) -> Measures:
    task, blind = draw(corpus, seed), draw(corpus, seed)
    model = task.fit()
    yield "accuracy before any picks", task.accuracy(model)
    for _ in range(N_ROUNDS):
        picks = lexatom.suggest(model, task.X, task.given, N_PICKS).samples
        task.given[picks] = task.truth[picks]
        model.refit(task.given)
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(blind.given == UNLABELLED))
    blind.given[pool[: N_ROUNDS * N_PICKS]] = blind.truth[pool[: N_ROUNDS * N_PICKS]]
    ours, at_random = task.accuracy(model), blind.accuracy(blind.fit())
    yield "accuracy after active picks", ours
    yield "accuracy after random picks", at_random
    yield "lead over random picks", ours - at_random
    found = lexatom.review(model, task.X, task.given)
    yield from judge_estimate(found, task.truth, "after active picks")
    yield "cross-validation, after active picks", cross_validated(found)


def clumps(corpus: Corpus, seed: int) -> Measures:
    """The first five files of each class get the labels. Many show the same place."""
    task = draw(corpus, seed)
    firsts = np.concatenate([np.flatnonzero(task.truth == c)[:5] for c in np.unique(task.truth)])
    task.given[:], task.given[firsts] = UNLABELLED, task.truth[firsts]
    found = lexatom.review(task.fit(), task.X, task.given)
    yield from judge_estimate(found, task.truth, "first files labelled")
    yield "cross-validation, first files labelled", cross_validated(found)


def methods(corpus: Corpus, seed: int) -> Measures:
    """Every method, on the labelled samples alone."""
    task = draw(corpus, seed)
    (X, truth), is_given = task.unlabelled(), task.given != UNLABELLED
    for name in sorted(catalogue.METHODS.values()):
        model = catalogue.resolve(name)()
        model.set_params(**dict.fromkeys({"random_state"} & model.get_params().keys(), 0))
        probabilities = model.fit(task.X[is_given], task.given[is_given]).predict_proba(X)
        yield f"calibration error without a pool, {name}", calibration_error(probabilities, truth)


STUDIES = {s.__name__: s for s in (calibration, novelty, dominant, active, clumps, methods)}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--data", nargs="+", default=["ucm", "rsscn7"], choices=["ucm", "rsscn7"])
    parser.add_argument("--only", nargs="+", default=list(STUDIES), choices=STUDIES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    arguments, n_missed = parser.parse_args(), 0
    for name in arguments.data:
        corpus, values = load_corpus(name, arguments.folder), defaultdict(list)
        for study in arguments.only:
            for seed in arguments.seeds:
                for measure, value in STUDIES[study](corpus, seed):
                    values[measure].append(value)
        print(corpus.name)
        for measure, found in values.items():
            mean, verdict = np.mean(found), ""
            if name == "ucm" and measure in FLOORS:
                is_met = FLOORS[measure][0] <= mean <= FLOORS[measure][1]
                n_missed, verdict = n_missed + (not is_met), "met" if is_met else "MISSED"
            print(f"  {measure:58}{mean:8.3f} ± {np.std(found):6.3f}  {verdict}", flush=True)
    sys.exit(n_missed > 0)


if __name__ == "__main__":
    main()
