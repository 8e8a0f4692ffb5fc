"""Classifiers and transformers, and Dask."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from inputs import classes, patches
from racing import Race, Races
from sklearn.base import clone
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

import lexatom

_LABELS_PER_CLASS = 5


def error_of(truth: np.ndarray) -> Callable[[Any], float]:
    return lambda predicted: float(np.mean(predicted != truth))


def few_labels(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X, truth = classes(n_rows, n_features)
    return X, np.where(np.arange(n_rows) < _LABELS_PER_CLASS * (truth.max() + 1), truth, -1), truth


def supervised(model: Any, n_rows: int, n_features: int) -> Race:
    """Fit on so many rows, and predict as many."""
    X, y = classes(2 * n_rows, n_features)

    def run(estimator: Any) -> np.ndarray:
        return clone(estimator).fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])

    return Race(partial(run, model), {"RBF SVC": partial(run, SVC())}, error_of(y[n_rows:]))


def semi_supervised(n_rows: int, n_features: int) -> Race:
    X, y, truth = few_labels(n_rows, n_features)

    def with_graphlearning() -> np.ndarray:
        import graphlearning
        from sklearn.neighbors import NearestNeighbors

        distances, neighbours = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
        graph = graphlearning.weightmatrix.knn(None, 10, knn_data=(neighbours, distances))
        return graphlearning.ssl.poisson(graph).fit_predict(np.flatnonzero(y >= 0), y[y >= 0])

    peers = {
        "LabelSpreading": lambda: LabelSpreading("knn", n_neighbors=10).fit(X, y).transduction_,
        "Poisson learning": with_graphlearning,
    }
    return Race(
        lambda: lexatom.DLDL(random_state=0).fit(X, y).transduction_, peers, error_of(truth)
    )


def estimators() -> Races:
    return {
        "SRC, 1000 x 256": partial(supervised, lexatom.SRC(), 1000, 256),
        "JPDLLR, 1000 x 256": partial(supervised, lexatom.JPDLLR(random_state=0), 1000, 256),
        "JPDLLR, 10000 x 256": partial(supervised, lexatom.JPDLLR(random_state=0), 10_000, 256),
        "DLDL, 2000 x 256": partial(semi_supervised, 2000, 256),
        "DLDL, 50000 x 256": partial(semi_supervised, 50_000, 256),
    }


@cache
def _clients() -> list[Any]:
    from distributed import Client

    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    return [Client(n_workers=n_workers, host="127.0.0.1", **options) for n_workers in (1, 2)]


def two_workers(make: Callable[[np.ndarray], Callable[[Any], Any]], n_rows: int) -> Race:
    """Each block is generated on its worker, and only a mean comes back."""
    import dask.array

    X = dask.array.random.default_rng(0).random((n_rows, 64), chunks=(n_rows // 20, -1)) - 0.5
    mean = abs(make(patches(2000, 8))(X)).mean()
    one, two = (partial(mean.compute, scheduler=client) for client in _clients())
    return Race(two, {"one worker": one}, float)


def cluster() -> Races:
    def coder(rows: np.ndarray) -> Callable[[Any], Any]:
        return partial(lexatom.sparse_encode, dictionary=rows[:256], alpha=0.5)

    def classifier(rows: np.ndarray) -> Callable[[Any], Any]:
        return lexatom.JPDLLR(random_state=0).fit(*classes(len(rows), 64)).predict

    return {
        "sparse_encode, 400000 x 64, 256 atoms": partial(two_workers, coder, 400_000),
        "JPDLLR.predict, 60000 x 64": partial(two_workers, classifier, 60_000),
    }
