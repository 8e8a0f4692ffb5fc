import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.preprocessing import normalize

from lexatom import sparse_encode
from lexatom.solvers.coding import preparation
from lexatom.solvers.coding.lasso import solve_lasso


@pytest.fixture(params=["gram", "direct"])
def path(request, monkeypatch):
    if request.param == "direct":
        monkeypatch.setattr(preparation, "MAX_GRAM_ATOMS", 0)


def violation(X, atoms, codes, alpha, positive=False, ridge=0, mask=False, sum_to_one=False):
    """The worst breach of the optimality conditions, for unit-length rows and atoms."""
    X, atoms, codes = (np.asarray(array, float) for array in (X, atoms, codes))
    pulls = np.where(mask, 0, X - codes @ atoms) @ atoms.T - ridge * codes
    sizes = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(atoms, axis=1))
    if sum_to_one:  # Every atom in use shows the Lagrange multiplier.
        pulls -= ((pulls - alpha * np.sign(codes)) * codes).sum(axis=1, keepdims=True)
        longest = np.linalg.norm(atoms, axis=1).max()
        sizes = (sizes + longest**2) * np.abs(codes).sum(axis=1, keepdims=True) ** 2
        sizes = sizes + 1e-3 * alpha  # The multiplier cancels alpha, but not its rounding.
    idle = np.maximum((pulls if positive else np.abs(pulls)) - alpha, 0)
    gaps = np.where(codes == 0, idle, np.abs(pulls - alpha * np.sign(codes)))
    return np.max(gaps / np.where(sizes > 0, sizes, 1))


def objective(X, atoms, codes, alpha):
    return 0.5 * np.sum((X - codes @ atoms) ** 2, axis=1) + alpha * np.abs(codes).sum(axis=1)


def random_problem(rng, n_atoms, n_features, n_rows=12):
    rows = normalize(rng.normal(size=(n_rows + n_atoms, n_features)))
    return rows[:n_rows], rows[n_rows:]


FAULTS = {
    "none": lambda D, rng: D,
    "duplicates": lambda D, rng: np.vstack([D, D, -D[:3]]),
    "near duplicates": lambda D, rng: np.vstack([D, D + 10.0 ** rng.integers(-10, -2) * D[::-1]]),
    "zero atoms": lambda D, rng: D * (rng.random((len(D), 1)) < 0.7),
    "bad scales": lambda D, rng: D * 10 ** rng.uniform(-4, 4, (len(D), 1)),
    "coherent": lambda D, rng: 1 + 0.05 * D,
    "low rank": lambda D, rng: D[:, :2] @ rng.normal(size=(D[:, :2].shape[1], D.shape[1])),
    "ties": lambda D, rng: np.sign(D.round()),
}


@settings(max_examples=400)
@given(
    seed=st.integers(0, 2**31),
    n_atoms=st.integers(1, 90),
    n_features=st.integers(1, 40),
    alpha=st.sampled_from([1e-9, 1e-6, 1e-3, 0.03, 0.3]),
    fault=st.sampled_from(list(FAULTS)),
    positive=st.booleans(),
    is_warm=st.booleans(),
)
def test_codes_are_optimal(seed, n_atoms, n_features, alpha, fault, positive, is_warm):
    rng = np.random.default_rng(seed)
    X, atoms = random_problem(rng, n_atoms, n_features)
    atoms = FAULTS[fault](atoms, rng)
    X[0], X[1], X[2] = 0, atoms[0], np.sign(X[2])
    init = rng.normal(size=(len(X), len(atoms))) if is_warm else None
    codes = sparse_encode(X, atoms, alpha=alpha, positive=positive, init=init)
    assert violation(X, atoms, codes, alpha, positive) < 1e-7
    assert not positive or codes.min() >= 0


@settings(max_examples=600)
@given(
    seed=st.integers(0, 2**31),
    n_atoms=st.integers(1, 90),
    n_features=st.integers(1, 40),
    alpha=st.sampled_from([0, 1e-3, 0.1, 5]),
    ridge=st.sampled_from([0, 0, 1e-4, 0.5]),
    fault=st.sampled_from(list(FAULTS)),
    switches=st.tuples(*[st.booleans()] * 5),
)
def test_any_mix_of_options_is_optimal(seed, n_atoms, n_features, alpha, ridge, fault, switches):
    positive, sum_to_one, is_weighted, is_masked, is_warm = switches
    rng = np.random.default_rng(seed)
    X, atoms = random_problem(rng, n_atoms, n_features)
    atoms = FAULTS[fault](atoms, rng)
    X[0], X[1], X[2] = 0, atoms[0], np.sign(X[2])
    if is_weighted:
        alpha = alpha * rng.choice([0, 0.5, 1, 20], len(atoms))
    mask = is_masked & (rng.random(X.shape) < np.linspace(0, 1, len(X))[:, None])
    options = {"positive": positive, "ridge": ridge, "mask": mask, "sum_to_one": sum_to_one}
    init = rng.normal(size=(len(X), len(atoms))) if is_warm else None
    codes = sparse_encode(np.where(mask, np.nan, X), atoms, alpha=alpha, init=init, **options)
    assert violation(X, atoms, codes, alpha, **options) < 1e-6
    assert not positive or codes.min() >= 0
    if sum_to_one:
        assert (np.abs(codes.sum(axis=1) - 1) < 1e-7 * np.abs(codes).sum(axis=1)).all()


def test_the_elastic_net_agrees_with_scikit_learn_past_the_first_workspace(path, rng):
    X, atoms = random_problem(rng, 700, 10, n_rows=3)
    peer = ElasticNet(1.001 / 10, l1_ratio=1 / 1001, fit_intercept=False, tol=1e-14, max_iter=10**5)
    codes = sparse_encode(X, atoms, alpha=0.001, ridge=1)
    assert np.count_nonzero(codes, axis=1).min() > 520
    assert_allclose(codes, peer.fit(atoms.T, X.T).coef_, atol=1e-8)


def test_no_penalty_gives_least_squares(path, rng):
    X, atoms = random_problem(rng, 15, 20)
    assert_allclose(sparse_encode(X, atoms, alpha=0), X @ np.linalg.pinv(atoms), atol=1e-10)
    expected = [nnls(atoms.T, x)[0] for x in X]
    assert_allclose(sparse_encode(X, atoms, alpha=0, positive=True), expected, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_proportions_of_a_mixture_are_recovered(rng, dtype):
    atoms, shares = 1000 * rng.random((5, 30)), rng.dirichlet(np.full(5, 0.5), 50)
    found = sparse_encode(
        (shares @ atoms).astype(dtype), atoms, alpha=0, positive=True, sum_to_one=True
    )
    assert_allclose(found, shares, atol=1e-6)


def test_a_large_dictionary_without_a_gram_matrix_is_optimal(rng):
    X, atoms = random_problem(rng, 3000, 70, n_rows=4)
    assert violation(X, atoms, sparse_encode(X, atoms, alpha=0.01), 0.01) < 1e-10


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_group_codes_are_optimal(rng, fault, positive):
    X, atoms = random_problem(rng, 40, 12, n_rows=4)
    atoms, X[0] = FAULTS[fault](atoms, rng), 0
    groups = rng.integers(0, 9, len(atoms))
    for alpha, ridge, missing in [(0.3, 0, 0), (1e-3, 0, 0), (0.1, 0.2, 0.4)]:
        alphas, mask = alpha * rng.uniform(0.5, 2, 9), rng.random(X.shape) < missing
        codes = sparse_encode(
            X, atoms, alpha=alphas[groups], groups=groups, ridge=ridge, positive=positive, mask=mask
        )
        pulls = np.where(mask, 0, X - codes @ atoms) @ atoms.T - ridge * codes
        pulls = np.maximum(pulls, 0) if positive else pulls
        for group in np.unique(groups):
            slack = 1e-7 * max(np.linalg.norm(atoms[groups == group]), 1)
            for code, pull in zip(
                codes[:, groups == group], pulls[:, groups == group], strict=True
            ):
                if code.any():
                    assert_allclose(pull, alphas[group] * code / np.linalg.norm(code), atol=slack)
                assert np.linalg.norm(pull) <= alphas[group] + slack
        assert not positive or codes.min() >= 0


def test_groups_of_one_atom_give_the_lasso(rng):
    X, atoms = random_problem(rng, 30, 20)
    codes = sparse_encode(X, atoms, alpha=0.1, groups=[f"atom {i}" for i in range(30)])
    assert_allclose(codes, sparse_encode(X, atoms, alpha=0.1), atol=1e-8)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("positive", [False, True])
def test_both_paths_are_optimal_over_many_atoms(path, rng, fault, positive):
    X, atoms = random_problem(rng, 300, 30)
    atoms = FAULTS[fault](atoms, rng)
    for alpha, init in [(1e-5, None), (0.05, None), (0.05, rng.random((12, len(atoms))))]:
        codes = sparse_encode(X, atoms, alpha=alpha, positive=positive, init=init)
        assert violation(X, atoms, codes, alpha, positive) < 1e-8


def test_codes_agree_with_scikit_learn(path, rng):
    X, atoms = random_problem(rng, 50, 20)
    expected = Lasso(0.05 / 20, fit_intercept=False, tol=1e-14, max_iter=10**6).fit(atoms.T, X.T)
    assert_allclose(sparse_encode(X, atoms, alpha=0.05), expected.coef_, atol=1e-9)


def test_nearly_dense_codes_are_optimal(rng):
    X, atoms = random_problem(rng, 500, 300, n_rows=3)
    codes = sparse_encode(X, atoms, alpha=1e-5)
    assert np.count_nonzero(codes, axis=1).min() > 290
    assert violation(X, atoms, codes, 1e-5) < 1e-10


def test_duplicate_atoms_leave_the_objective_alone(rng):
    X, atoms = random_problem(rng, 30, 20)
    single, double = (
        objective(X, D, sparse_encode(X, D, alpha=0.05), 0.05) for D in (atoms, atoms.repeat(2, 0))
    )
    assert_allclose(double, single, rtol=1e-12)


# Below 1e-7 the optimum uses the atoms' own rounding, with weights too large for float32 to hold.
@pytest.mark.parametrize("alpha", [1e-6, 1e-4, 0.05])
@pytest.mark.parametrize("fault", FAULTS)
def test_float32_stays_float32_and_optimal(rng, alpha, fault):
    X, atoms = random_problem(rng, 60, 20)
    X, atoms = X.astype(np.float32), FAULTS[fault](atoms, rng).astype(np.float32)
    codes = sparse_encode(X, atoms, alpha=alpha)
    exact = sparse_encode(X.astype(float), atoms, alpha=max(alpha, 1e-4))
    assert codes.dtype == np.float32
    assert (objective(X, atoms, codes, alpha) < objective(X, atoms, exact, alpha) + 1e-5).all()


@pytest.mark.parametrize("scale", [1e-60, 1e-6, 1e6, 1e60])
def test_codes_follow_the_scale(rng, scale):
    X, atoms = random_problem(rng, 40, 20)
    codes = sparse_encode(X, atoms, alpha=0.05)
    assert_allclose(sparse_encode(scale * X, atoms, alpha=0.05 * scale) / scale, codes, atol=1e-10)
    assert_allclose(sparse_encode(X, scale * atoms, alpha=0.05 * scale) * scale, codes, atol=1e-10)


def test_sparse_output_threads_and_warm_starts_give_the_same_codes(path, rng):
    X, atoms = random_problem(rng, 120, 30, n_rows=600)
    codes = sparse_encode(X, atoms, alpha=0.1, n_jobs=1)
    compressed = sparse_encode(X, atoms, alpha=0.1, sparse_output=True, n_jobs=3)
    assert isinstance(compressed, sparse.csr_array)
    assert compressed.has_canonical_format
    assert_allclose(compressed.toarray(), codes, atol=1e-12)
    assert_allclose(sparse_encode(X, atoms, alpha=0.1, init=compressed), codes, atol=1e-10)


def test_a_banned_atom_is_as_good_as_absent(rng):
    _, atoms = random_problem(rng, 20, 10)
    atoms *= rng.uniform(0.5, 2, (20, 1))
    codes = solve_lasso(atoms @ atoms.T, atoms @ atoms.T, 0.05, banned=np.arange(20))
    assert_array_equal(codes.diagonal(), 0)
    expected = sparse_encode(atoms[:1], atoms[1:], alpha=0.05)
    assert_allclose(codes[:1, 1:], expected, atol=1e-10)


def test_working_memory_does_not_grow_with_the_rows(rng):
    def spare_memory(n_rows):
        X, atoms = random_problem(rng, 32, 16, n_rows)
        X = (100 * X).astype(np.int8)
        tracemalloc.start()
        codes = sparse_encode(X, atoms, alpha=30, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - codes.nbytes

    sparse_encode(np.eye(2), np.eye(2), alpha=0.1)
    assert spare_memory(200_000) < 1.3 * spare_memory(40_000)
