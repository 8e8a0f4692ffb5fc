"""The decision rules of the methods that learn atoms, and the steps that need a slow reference."""

from copy import copy
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Lasso, Ridge, RidgeCV
from sklearn.preprocessing import normalize

import lexatom
from lexatom.models.dictionaries.learning import count_code_atoms, count_components, draw_sources
from lexatom.models.selection import soft_error
from lexatom.solvers.dictionary import fisher
from lexatom.solvers.dictionary.low_rank import LowRankWeights, update_subdictionaries

# 12 atoms a class leave the smallest class, of 10 rows, with fewer than the others.
SMALL = {"n_atoms_per_class": 12, "random_state": 0}


def blocks(model):
    return [model.components_[model.atom_classes_ == c] for c in np.unique(model.atom_classes_)]


def lasso_codes(queries, atoms, alpha):
    lasso = Lasso(alpha / atoms.shape[1], fit_intercept=False, tol=1e-12, max_iter=100_000)
    return lasso.fit(atoms.T, queries.T).coef_


def residuals(model, signals, codes):
    usable = (np.isin(model.atom_classes_, [c, -1]) for c in range(3))
    errors = [signals - (codes * each) @ model.components_ for each in usable]
    return np.sum(np.square(errors), axis=2).T


def last_state(model, rows, labels):
    """What the last round of a fitted model yielded."""
    *_, (_, state) = islice(copy(model)._rounds(rows, labels), model.n_iter_)
    return state


@pytest.mark.parametrize("name", ["FDDL", "D2L2R2", "JNPDL", "LRSDL"])
def test_the_global_rule_adds_the_distance_from_the_mean_training_code(problem, name):
    rows, labels, queries = problem
    settings = {"FDDL": {"rule": "global"}, "JNPDL": {"n_components": 30}}.get(name, {})
    model = getattr(lexatom, name)(max_iter=2, **SMALL, **settings).fit(rows, labels)
    trained = last_state(model, rows, labels)
    if name == "LRSDL":  # Its code has a test of its own.
        trained = np.hstack([trained[0], np.tile(trained[1].mean(axis=0), (len(rows), 1))])
        codes = model.chain_.rule.encode(queries).toarray()
    else:
        if name == "JNPDL":
            trained, queries = trained[0], queries @ model.projection_.T
        codes = lasso_codes(queries, model.components_, model.alpha)
    means = np.array([trained[labels == c].mean(axis=0) for c in range(3)])
    distances = np.sum((codes[:, None] - means) ** 2 - codes[:, None] ** 2, axis=2)
    expected = residuals(model, queries, codes) + 0.1 * distances
    assert_allclose(-model.decision_function(problem[2]), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["CSDL", "COPAR", "DPL", "DRSRC", "JDDRDL"])
def test_the_residual_rule(problem, name):
    rows, labels, signals = problem
    settings = {"COPAR": {"rule": "global"}, "DRSRC": {"n_components": 20}}.get(name, {})
    model = getattr(lexatom, name)(max_iter=2, **settings).fit(rows, labels)
    atoms = model.components_
    if name in ("DRSRC", "JDDRDL"):
        signals = normalize(signals @ model.projection_.T)
    if name == "DPL":
        codes = signals @ model.analysis_.T
    elif name == "JDDRDL":
        sizes = np.bincount(model.atom_classes_)
        ridges = np.diag(model.ridge * sizes[model.atom_classes_] / sizes.mean())
        codes = signals @ atoms.T @ np.linalg.inv(atoms @ atoms.T + ridges)
    else:
        codes = lasso_codes(signals, atoms, model.alpha)
    assert_allclose(
        -model.decision_function(problem[2]), residuals(model, signals, codes), atol=1e-5
    )
    if name == "DRSRC":
        assert_allclose(atoms, normalize(rows @ model.projection_.T), atol=1e-9)


def test_hlsc_regresses_the_labels_on_its_training_codes(problem):
    rows, labels, queries = problem
    model = lexatom.HLSC(**SMALL).fit(rows, labels)
    ridge = Ridge(fit_intercept=False).fit(last_state(model, rows, labels), np.eye(3)[labels])
    expected = ridge.predict(lasso_codes(queries, model.components_, model.alpha))
    assert_allclose(model.decision_function(queries), expected, atol=1e-5)
    assert (model.atom_classes_ == -1).all()


def test_a_round_of_d2l2r2_is_the_fisher_step_and_then_the_low_rank_one(tiny):
    (rows, labels), model = tiny, lexatom.D2L2R2(n_atoms_per_class=3, random_state=0)
    _, found = next(model._rounds(rows, labels))
    sources = draw_sources(labels, 3, 0)
    layout = rows[sources], labels, labels[sources]
    codes = fisher.improve_codes(rows, np.zeros((18, 9)), *layout, alpha=0.01, fisher_weight=0.02)
    atoms, codes, _ = update_subdictionaries(rows, codes, *layout, LowRankWeights(0.01, 0.05, 0.1))
    assert_allclose(found, codes, atol=1e-9)
    assert_allclose(model.components_, atoms, atol=1e-9)


@pytest.mark.parametrize(
    ("alpha", "beta"), [(0.04, 0.25), (0.04, 0), (0, 0)], ids=["LC-KSVD2", "LC-KSVD1", "K-SVD"]
)
def test_lc_ksvd_is_ksvd_on_the_stacked_matrices(problem, slow_ksvd, alpha, beta):
    X, y, queries = problem
    weights = {"consistency_weight": alpha, "label_weight": beta}
    model = lexatom.LCKSVD(n_atoms_per_class=4, n_nonzero=2, max_iter=3, tol=0, **weights)
    model.set_params(random_state=0).fit(X, y)

    sources = draw_sources(y, 4, 0)
    D, classes = X[sources], y[sources]
    for c in (0, 0, 1, 1, 2, 2):
        D[classes == c] = slow_ksvd(X[y == c], D[classes == c], 2)[0]

    def stack(rows, labels):
        Q, H = labels[:, None] == classes, np.eye(3)[labels]
        return np.hstack([rows, alpha**0.5 * Q, beta**0.5 * H])

    atoms = stack(D, classes)
    for _ in range(3):
        atoms, Z = slow_ksvd(stack(X, y), atoms, 2)
    assert_allclose(
        model.objective_history_["total"][-1], np.sum((stack(X, y) - Z @ atoms) ** 2) / 2
    )
    lengths = np.linalg.norm(atoms[:, :64], axis=1, keepdims=True)
    assert_allclose(model.components_, atoms[:, :64] / lengths, atol=1e-9)
    regression = Ridge(fit_intercept=False).fit(Z * lengths.T, np.eye(3)[y])
    W = atoms[:, -3:] / lengths / beta**0.5 if beta else regression.coef_.T
    codes = lexatom.sparse_encode(queries, model.components_, n_nonzero=2)
    assert_allclose(model.decision_function(queries), codes @ W, atol=1e-9)


def test_lc_ksvd_never_gives_a_spare_atom_to_another_class(problem):
    rows, labels = problem[0].copy(), problem[1]
    rows[labels == 0] = rows[labels == 0][0]
    model = lexatom.LCKSVD(n_atoms_per_class=3, n_nonzero=1, random_state=0)
    model.classes_ = np.arange(3)
    model._learn(rows, labels)  # `fit` would merge the copies.
    assert_array_equal(model.code_weights_.argmax(axis=1), model.atom_classes_)


def test_with_an_atom_for_every_sample_lc_ksvd_starts_at_its_optimum(problem):
    """So its label terms have nothing to change."""
    rows, labels, queries = problem
    full = lexatom.LCKSVD(random_state=0).fit(rows, labels)
    plain = clone(full).set_params(consistency_weight=0, label_weight=0).fit(rows, labels)
    assert full.objective_history_["total"].max() < 1e-12
    assert_allclose(
        full.decision_function(queries), 2 * plain.decision_function(queries), atol=1e-9
    )
    assert full.n_nonzero_ == len(rows) // 6


@pytest.mark.parametrize(("noise", "ridge"), [(0.02, 0.02), (1.0, 1.0)])
def test_a_pair_takes_the_ridge_that_is_best_under_leave_one_out(rng, noise, ridge):
    labels = np.arange(45) % 3
    X = normalize(
        3 * rng.normal(size=(45, 5)) @ rng.normal(size=(5, 45)) * (noise < 1)
        + np.eye(3, 45)[labels] * 3
        + noise * rng.normal(size=(45, 45))
    )
    errors = {}
    for each in (0.1, 0.02, 1.0):
        regression = RidgeCV([each], fit_intercept=False, store_cv_results=True, scoring="r2")
        scores = regression.fit(X, np.eye(3)[labels]).cv_results_[..., 0]
        errors[each] = soft_error(scores, labels)
    assert lexatom.DPL(max_iter=1).fit(X, labels).ridge_ == min(errors, key=errors.get) == ridge


@pytest.mark.parametrize("name", ["DPL", "ADDL", "LCPDL"])
def test_a_pair_tunes_its_ridge_on_whole_groups(rng, name):
    """Within a group the noise is shared, which the least ridge learns by heart."""
    groups = np.arange(60) % 15
    X = np.eye(3, 20)[groups % 3] * 3 + rng.normal(size=(15, 20))[groups]
    X += 0.05 * rng.normal(size=X.shape)
    model, apart = getattr(lexatom, name)(), np.arange(60)
    model._tune(normalize(X), groups % 3, apart)
    assert model.ridge_ == 0.02
    model._tune(normalize(X), groups % 3, groups)
    assert model.ridge_ == 1


def test_automatic_sizes_are_as_documented():
    assert [count_components("auto", room) for room in (10, 18, 100, 900)] == [10, 16, 75, 200]
    assert [count_code_atoms("auto", room) for room in (3, 60, 900)] == [1, 10, 30]
    assert (count_code_atoms(9, 5), count_code_atoms(4, 5)) == (5, 4)


@pytest.mark.parametrize(
    ("name", "setting"), [("FDDL", "rule"), ("COPAR", "rule"), ("SparseEmbedding", "kernel")]
)
def test_an_unknown_choice_is_refused(tiny, name, setting):
    with pytest.raises(ValueError, match=f"{setting} must be one of"):
        getattr(lexatom, name)(**{setting: "other"}).fit(*tiny)


@pytest.mark.parametrize("name", ["FDDL", "COPAR", "DLSI"])
def test_local_rule_is_the_least_coding_cost(problem, name):
    settings = {} if name == "DLSI" else {"rule": "local"}
    model, queries = getattr(lexatom, name)(**SMALL, **settings).fit(*problem[:2]), problem[2]
    assert model.rule_ == "local"
    for c, scores in enumerate(model.decision_function(queries).T):
        usable = np.isin(model.atom_classes_, [c, -1])
        atoms, signals = model.components_[usable], queries
        if name == "FDDL":
            anchors = np.tile(model.mean_codes_[c, usable], (len(queries), 1))
            atoms = np.hstack([atoms, 0.005**0.5 * np.eye(len(atoms))])
            signals = np.hstack([signals, 0.005**0.5 * anchors])
        codes = lasso_codes(signals, atoms, model.alpha)
        costs = np.sum((signals - codes @ atoms) ** 2, axis=1) / 2
        assert_allclose(np.exp(-scores), costs + model.alpha * np.abs(codes).sum(axis=1), atol=1e-7)


def test_d2l2r2_lowers_the_rank_of_each_class(problem):
    def rank(weight):
        model = lexatom.D2L2R2(low_rank_weight=weight, error_weight=None, **SMALL)
        return np.array([np.linalg.matrix_rank(b, 1e-3) for b in blocks(model.fit(*problem[:2]))])

    assert (rank(0.5) < rank(0)).all()


def test_lrsdl_holds_a_query_near_the_mean_shared_code(problem, assert_lasso_optimum):
    model, queries = lexatom.LRSDL(**SMALL).fit(*problem[:2]), problem[2]
    codes, atoms = model.chain_.rule.encode(queries).toarray(), model.components_
    anchor = model.fisher_weight * (model.mean_codes_[0] - codes) * (model.atom_classes_ == -1)
    assert_lasso_optimum(codes, (queries - codes @ atoms) @ atoms.T + anchor, model.alpha)


def test_cdlf_is_ledl_on_the_codes_of_csdl(problem):
    rows, labels, queries = problem
    model = lexatom.CDLF(second_alpha=0.03, **SMALL).fit(rows, labels)
    assert_array_equal(model.components_, lexatom.CSDL(**SMALL).fit(rows, labels).components_)
    first = lasso_codes(queries, model.components_, model.alpha)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    second = lasso_codes(first, model.second_layer_.components_, 0.03)
    expected = second @ model.second_layer_.code_weights_
    assert_allclose(model.decision_function(queries), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "setting"),
    [("DPL", "leak_weight"), ("ADDL", "analysis_weight"), ("EulerSRC", "frequency")],
)
def test_a_term_that_the_method_needs_cannot_be_switched_off(problem, name, setting):
    with pytest.raises(ValueError, match=f"{setting} must be a number > 0"):
        getattr(lexatom, name)(**{setting: 0}).fit(*problem[:2])
