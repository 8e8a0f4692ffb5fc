"""Each method reports the objective of its docstring, and its rounds end at a stationary point.

The objectives are written out here, and differentiated numerically. A point is stationary for an
unknown if a proximal gradient step leaves that unknown where it is.
"""

from collections.abc import Callable
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import polar

import lexatom
from lexatom.graphs.affinity import affinity_graph, laplacian
from lexatom.graphs.hypergraph import hypergraph
from lexatom.graphs.neighbours import nearest_neighbours

CLASSES = range(3)
STEP = 1e-3


class Unknown(NamedTuple):
    """A value, and the proximal map and the size of its constraint or its non-smooth penalty."""

    value: np.ndarray
    prox: Callable = lambda x: x
    penalty: float = 0


def energy(values):
    return np.sum(values**2)


def lengths(rows):
    return np.linalg.norm(rows, axis=1, keepdims=True)


def sparse(codes, alpha, allowed=True):
    def prox(x):
        return np.sign(x) * np.maximum(abs(x) - STEP * alpha, 0) * allowed

    assert codes.any()
    assert not (codes * np.logical_not(allowed)).any()
    return Unknown(codes, prox, alpha * abs(codes).sum())


def row_sparse(rows, weight, allowed=True):
    def prox(x):
        return x * allowed * np.maximum(1 - STEP * weight / lengths(x * allowed), 0)

    return Unknown(rows, prox, weight * lengths(rows).sum())


def confined(value, allowed):
    return Unknown(value, lambda x: x * allowed)


def in_ball(rows):
    assert lengths(rows).max() <= 1 + 1e-12
    return Unknown(rows, lambda x: x / np.maximum(lengths(x), 1))


def on_sphere(rows):
    assert_allclose(lengths(rows), 1)
    return Unknown(rows, lambda x: x / lengths(x))


def orthonormal(rows):
    assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-9)
    return Unknown(rows, lambda x: polar(x)[0])


def non_negative(value):
    assert value.min() == 0
    return Unknown(value, lambda x: np.maximum(x, 0))


def is_own(model, y):
    return y[:, None] == model.atom_classes_


def blocks(model, D):
    return [D[model.atom_classes_ == c] for c in np.unique(model.atom_classes_)]


def incoherence(model, D):
    pairs = combinations(blocks(model, D), 2)
    return model.incoherence_weight * sum(energy(first @ second.T) for first, second in pairs)


def means(values, y):
    return np.array([values[y == c].mean(axis=0) for c in CLASSES])[y]


def fddl_error(model, X, y, Z, D):
    parts = ((X * (y == c)[:, None], Z * (model.atom_classes_ == c)) for c in CLASSES)
    return energy(X - Z @ D) + sum(energy(own - code @ D) for own, code in parts)


def fddl_terms(model, X, y, Z, D):
    fisher = energy(Z - means(Z, y)) - energy(means(Z, y) - Z.mean(axis=0)) + energy(Z)
    return fddl_error(model, X, y, Z, D) + model.fisher_weight * fisher


def pair_terms(model, X, y, Z, D, P, W):
    """What ADDL and LCPDL share. Rows and labels are scaled so that the classes weigh the same."""
    scales = np.sqrt(len(X) / 3 / np.bincount(y))[y, None]
    X, H = scales * X, scales * np.eye(3)[y]
    coding = energy(X @ P.T - Z) + model.ridge_ * energy(P)
    labelling = energy(X @ P.T @ W - H) + model.ridge_ * energy(P.T @ W)
    return energy(X - Z @ D) + model.analysis_weight * coding + model.label_weight * labelling


# Each of these returns twice the smooth part of the objective, as a function, and its unknowns.


def csdl(model, X, y, state):
    codes = sparse(state.dense(), model.alpha, is_own(model, y))
    return lambda Z, D: energy(X - Z @ D), [codes, on_sphere(model.components_)]


def dlsi(model, X, y, state):
    codes = sparse(state.dense(), model.alpha, is_own(model, y))
    return lambda Z, D: energy(X - Z @ D) + incoherence(model, D), [
        codes,
        in_ball(model.components_),
    ]


def fddl(model, X, y, codes):
    unknowns = [sparse(codes, model.alpha), on_sphere(model.components_)]
    return lambda Z, D: fddl_terms(model, X, y, Z, D), unknowns


def d2l2r2(model, X, y, codes):
    def smooth(Z, D):
        nuclear = sum(np.linalg.norm(block, "nuc") for block in blocks(model, D))
        return fddl_terms(model, X, y, Z, D) + 2 * model.low_rank_weight * nuclear

    return smooth, [sparse(codes, model.alpha), in_ball(model.components_)]


def copar(model, X, y, codes):
    def smooth(Z, D):
        own = Z * (is_own(model, y) | (model.atom_classes_ == -1))
        return energy(X - Z @ D) + energy(X - own @ D) + energy(Z - own) + incoherence(model, D)

    assert np.sum(model.atom_classes_ == -1) == min(5, X.shape[1] // 4)
    return smooth, [sparse(codes, model.alpha), in_ball(model.components_)]


def lrsdl(model, X, y, state):
    def smooth(Z, Z0, D, D0):
        shared = model.fisher_weight * energy(Z0 - Z0.mean(axis=0))
        shared += 2 * model.low_rank_weight * np.linalg.norm(D0, "nuc")
        return fddl_terms(model, X - Z0 @ D0, y, Z, D) + shared

    codes = [sparse(part, model.alpha) for part in state[:2]]
    return smooth, [*codes, on_sphere(model.components_), in_ball(state[2])]


def ledl(model, X, y, state):
    classes = model.atom_classes_
    widen = (np.eye(3) / np.sqrt(np.bincount(classes)))[:, classes]  # To a column per atom.

    def smooth(Z, D, T, W):
        labels = model.consistency_weight * energy(is_own(model, y) - Z @ T @ widen)
        return energy(X - Z @ D) + labels + model.label_weight * energy(np.eye(3)[y] - Z @ W)

    codes, maps = state
    maps = model.components_, maps[1], model.code_weights_
    return smooth, [sparse(codes.toarray(), model.alpha), *map(in_ball, maps)]


def hlsc(model, X, y, codes):
    factor = hypergraph(*nearest_neighbours(X, model.n_neighbors)).toarray()
    L = model.graph_weight * (np.eye(len(X)) - factor @ factor.T)
    unknowns = [sparse(codes, model.alpha), in_ball(model.components_)]
    return lambda Z, D: energy(X - Z @ D) + np.trace(Z.T @ L @ Z), unknowns


def dpl(model, X, y, state):
    weights = np.where(is_own(model, y), model.analysis_weight, model.leak_weight)

    def smooth(Z, D, P):
        analysis = np.sum(weights * (X @ P.T - Z) ** 2) + model.leak_weight * model.ridge_ * energy(
            P
        )
        return energy(X - Z @ D) + analysis

    codes = confined(state.dense(), is_own(model, y))
    return smooth, [codes, in_ball(model.components_), Unknown(model.analysis_)]


def addl(model, X, y, state):
    def smooth(Zt, D, P, W):
        leaks = 0
        for c, atoms in enumerate(blocks(model, D)):
            for j, codes in enumerate(blocks(model, Zt)):
                size = min(len(atoms), len(codes))
                leaks += (j != c) * energy(codes[:size].T @ atoms[:size])
        penalties = model.incoherence_weight * leaks + model.label_weight * 1e-4 * energy(W)
        return pair_terms(model, X, y, Zt.T, D, P, W) + penalties

    return smooth, [
        row_sparse(state.dense().T, model.analysis_weight / 2, is_own(model, y).T),
        in_ball(model.components_),
        Unknown(model.analysis_),
        confined(model.code_weights_, np.eye(3)[model.atom_classes_]),
    ]


def lcpdl(model, X, y, state, graph_atoms=None):
    atoms = model.components_ if graph_atoms is None else graph_atoms
    L = laplacian(affinity_graph(atoms, model.n_neighbors, model.atom_classes_)).toarray()

    def smooth(Z, D, P, W):
        return pair_terms(model, X, y, Z, D, P, W) + model.locality_weight * np.trace(Z @ L @ Z.T)

    return smooth, [
        confined(state.dense(), is_own(model, y)),
        in_ball(model.components_),
        Unknown(model.analysis_),
        row_sparse(model.code_weights_, model.label_weight / 2),
    ]


def drsrc(model, X, y, codes):
    def smooth(Z, P):
        return energy((X - Z @ X) @ P.T) + model.signal_weight * energy(X - X @ P.T @ P)

    order = np.argsort(np.argsort(y, kind="stable"))  # It learns from the rows sorted by class.
    codes = sparse(codes[np.ix_(order, order)], model.alpha, 1 - np.eye(len(X)))
    return smooth, [codes, orthonormal(model.projection_)]


def jddrdl(model, X, y, state):
    def smooth(Z, D, P):
        centred = (X - X.mean(axis=0)) @ P.T
        gain = model.signal_weight * energy(centred) + model.between_weight * energy(
            means(centred, y)
        )
        penalty = model.ridge * energy(Z) + model.fisher_weight * energy(Z - means(Z, y))
        return energy(X @ P.T - Z @ D) + penalty - gain

    codes = confined(state.dense(), is_own(model, y))
    return smooth, [codes, on_sphere(model.components_), orthonormal(model.projection_)]


def jnpdl(model, X, y, state):
    graphs = (
        affinity_graph(X, model.n_neighbors, y, across_classes=kind) for kind in (False, True)
    )
    Lw, Lb = (laplacian(graph, normalised=True).toarray() for graph in graphs)

    def smooth(Z, D, P, M):
        first, second = np.hsplit(X @ P.T, 2)
        S = energy(X - X @ P.T @ M) + energy(M - P)
        S += model.locality_weight * np.trace(first.T @ Lw @ first + second.T @ Lb @ second)
        ties = model.graph_weight * np.trace(Z.T @ (Lw - Lb + 2 * np.eye(len(X))) @ Z)
        return fddl_error(model, X @ P.T, y, Z, D) + ties + model.signal_weight * S

    parts = map(non_negative, (model.projection_, state[1]))
    return smooth, [sparse(state[0], model.alpha), on_sphere(model.components_), *parts]


# The weights are large and unlike each other, so that every term has a pull of its own.
PAIR = {"analysis_weight": 0.3, "ridge": 0.4}
METHODS = {
    "CSDL": (csdl, {"alpha": 0.1}),
    "DLSI": (dlsi, {"alpha": 0.1, "incoherence_weight": 0.3}),
    "FDDL": (fddl, {"alpha": 0.1, "fisher_weight": 0.3}),
    "D2L2R2": (
        d2l2r2,
        {"alpha": 0.1, "fisher_weight": 0.3, "low_rank_weight": 0.2, "error_weight": None},
    ),
    "COPAR": (copar, {"alpha": 0.1, "incoherence_weight": 0.3}),
    "LRSDL": (lrsdl, {"alpha": 0.05, "fisher_weight": 0.3, "low_rank_weight": 0.05}),
    "LEDL": (ledl, {"alpha": 0.1, "consistency_weight": 0.2, "label_weight": 0.4}),
    "HLSC": (hlsc, {"alpha": 0.1, "graph_weight": 0.3, "n_neighbors": 4}),
    "DPL": (dpl, PAIR | {"leak_weight": 0.2}),
    "ADDL": (addl, PAIR | {"incoherence_weight": 0.05, "label_weight": 0.2}),
    "LCPDL": (lcpdl, PAIR | {"locality_weight": 0.5, "label_weight": 0.2}),
    "DRSRC": (drsrc, {"alpha": 0.1, "signal_weight": 0.5, "n_components": 4}),
    "JDDRDL": (
        jddrdl,
        {"signal_weight": 0.8, "between_weight": 0.4, "fisher_weight": 0.3, "n_components": 4},
    ),
    "JNPDL": (
        jnpdl,
        {
            "alpha": 0.1,
            "graph_weight": 0.2,
            "signal_weight": 2,
            "locality_weight": 0.4,
            "n_components": 4,
        },
    ),
}


def start(name, X, y, n_atoms_per_class, **changes):
    model = getattr(lexatom, name)(**METHODS[name][1] | changes)
    if name != "DRSRC":
        model.set_params(n_atoms_per_class=n_atoms_per_class, random_state=0)
    model.classes_ = np.arange(3)
    model._tune(X, y, np.arange(len(y)))
    return model, model._rounds(X, y)


def value(smooth, unknowns):
    return smooth(*(each.value for each in unknowns)) / 2 + sum(each.penalty for each in unknowns)


def gradient(smooth, values, place):
    slopes = np.zeros(values[place].shape)
    for entry in np.ndindex(slopes.shape):
        for sign in (1, -1):
            moved = values[place].copy()
            moved[entry] += sign * 1e-6
            slopes[entry] += sign * smooth(*values[:place], moved, *values[place + 1 :]) / 4e-6
    return slopes


@pytest.mark.parametrize("n_features", [64, 20], ids=["wide", "narrow"])
@pytest.mark.parametrize("name", METHODS)
def test_every_round_lowers_the_stated_objective(problem, name, n_features):
    X, y = problem[0][:, -n_features:], problem[1]
    model, rounds = start(name, X, y, 12)  # The smallest class has only 10 rows.
    objectives = [objective for objective, _ in islice(rounds, 5)]
    earlier = {"graph_atoms": model.components_} if name == "LCPDL" else {}
    objective, state = next(rounds)
    assert_allclose(objective, value(*METHODS[name][0](model, X, y, state, **earlier)))
    assert objective < objectives[0]
    if name != "LCPDL":  # Its graph follows the atoms.
        assert np.diff([*objectives, objective]).max() <= 1e-9


def test_with_an_error_term_d2l2r2_reports_the_same_objective(problem):
    model, rounds = start("D2L2R2", *problem[:2], 12, error_weight=0.1)
    (first, _), *_, (last, codes) = islice(rounds, 4)
    assert_allclose(last, value(*d2l2r2(model, *problem[:2], codes)))
    assert last < first


@pytest.mark.parametrize("name", METHODS)
def test_the_rounds_end_where_every_unknown_is_stationary(tiny, name):
    (model, rounds), previous = start(name, *tiny, 2), np.inf
    for objective, state in islice(rounds, 1000):  # noqa: B007
        if abs(previous - objective) < 1e-7:
            break
        previous = objective
    smooth, unknowns = METHODS[name][0](model, *tiny, state)
    tolerance = 1e-2 if name == "D2L2R2" else 2e-3  # Its few steps of ADMM start afresh each round.
    for place, unknown in enumerate(unknowns):
        slopes = gradient(smooth, [each.value for each in unknowns], place)
        move = unknown.prox(unknown.value - STEP * slopes) - unknown.value
        assert abs(move).max() / STEP < tolerance, f"unknown {place} is not stationary"


def test_jnpdl_descends_even_if_its_graph_outweighs_the_rest(tiny):
    _, rounds = start("JNPDL", *tiny, 2, graph_weight=30, alpha=0.01)
    assert np.diff([objective for objective, _ in islice(rounds, 10)]).max() <= 1e-9
