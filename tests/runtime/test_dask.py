"""Dask arrays through each door, on real worker processes."""

import os
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import normalize

import lexatom
from lexatom.models import base

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(cluster):
    with distributed.Client(cluster) as connected:
        yield connected


def never_computed(X):
    def fail(block):
        raise AssertionError("A block was computed.")

    return da.from_array(X, chunks=(100, -1)).map_blocks(fail, meta=X[:0])


def objective(X, atoms):
    codes = lexatom.sparse_encode(X, atoms, alpha=0.1)
    return 0.5 * np.sum((X - codes @ atoms) ** 2) + 0.1 * np.abs(codes).sum()


@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"n_nonzero": 4}])
@pytest.mark.parametrize("sparse_output", [False, True])
def test_codes_are_lazy_and_equal_the_local_ones(client, digits, options, sparse_output):
    X, atoms = normalize(digits[0][:400]), normalize(digits[0][-50:])
    lazy = lexatom.sparse_encode(never_computed(X), atoms, **options)
    assert (lazy.shape, lazy.dtype) == ((400, 50), np.float64)
    blocks = da.from_array(X, chunks=((150, 0, 250), 40))
    codes = lexatom.sparse_encode(blocks, atoms, sparse_output=sparse_output, **options).compute()
    assert sparse.issparse(codes) == sparse_output
    dense = codes.toarray() if sparse_output else codes
    assert_allclose(dense, lexatom.sparse_encode(X, atoms, **options), atol=1e-9)


def test_predictions_and_projections_of_an_image_stack(client, digits):
    images, names = digits[0].reshape(-1, 8, 8), np.array(list("abcdefghij"))[digits[1]]
    model = lexatom.JPDLLR(image_shape=(8, 8), random_state=0).fit(images[:200], names[:200])
    assert model.predict(never_computed(digits[0])).shape == (len(images),)
    queries = da.from_array(images[200:500], chunks=(100, 4, 8))
    assert_array_equal(model.predict(queries).compute(), model.predict(images[200:500]))
    for method in (model.predict_proba, model.transform):
        assert_allclose(method(queries).compute(), method(images[200:500]), atol=1e-3)


def test_a_lazy_result_does_not_follow_a_later_fit(client, digits):
    X, y = digits[0][:100], digits[1][:100]
    model = lexatom.CRC().fit(X, y)
    lazy, expected = model.predict(da.from_array(X, chunks=(50, -1))), model.predict(X)
    model.fit(X, (y + 1) % 10)
    assert_array_equal(lazy.compute(), expected)


def test_faults_are_named(client, digits):
    X = digits[0][:300].copy()
    X[207, 3] = np.nan
    model = lexatom.CRC().fit(digits[0][:50], digits[1][:50])
    with pytest.raises(ValueError, match="63 features"):
        model.predict(never_computed(X[:, 1:]))
    with pytest.raises(ValueError, match="starts at row 200: X contains NaN at row 7, column 3"):
        model.predict(da.from_array(X, chunks=(100, -1))).compute()


def test_a_dictionary_learned_on_workers_is_as_good(client, digits):
    X = normalize(digits[0][np.argsort(digits[1])])
    learner = lexatom.DictionaryLearning(40, alpha=0.1, max_iter=20, random_state=0)
    local = objective(X, learner.fit(X).components_)
    spread = objective(X, learner.fit(da.from_array(X, chunks=(450, -1))).components_)
    assert spread == pytest.approx(local, rel=0.01)


@pytest.mark.parametrize("name", ["DLDL", "JPDLLR", "AutoClassifier"])
def test_training_fetches_a_bounded_sample_with_every_label(client, digits, name, monkeypatch):
    monkeypatch.setattr(base, "MAX_FETCHED_ROWS", 400)
    X, y = digits
    is_given = (np.arange(len(y)) % 20 == 0) | (name == "JPDLLR")
    blocks = da.from_array(X, chunks=(500, -1))
    model = getattr(lexatom, name)(random_state=0).fit(blocks, np.where(is_given, y, -1))
    assert len(model.fetched_rows_) == 400
    assert name == "JPDLLR" or set(np.flatnonzero(is_given)) <= set(model.fetched_rows_)
    assert np.mean(model.predict(blocks).compute() == y) > 0.85


def test_a_worker_killed_midway_changes_no_result(client, digits, tmp_path):
    def kill_the_worker_once(block, block_id=None):
        if block_id[0] == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        time.sleep(0.02)
        return block

    X = normalize(digits[0])
    blocks = da.from_array(X, chunks=(150, -1)).map_blocks(kill_the_worker_once, meta=X[:0])
    codes = lexatom.sparse_encode(blocks, X[:50], alpha=0.1).compute()
    assert (tmp_path / "killed").exists()
    assert_allclose(codes, lexatom.sparse_encode(X, X[:50], alpha=0.1), atol=1e-9)
    client.wait_for_workers(2, timeout=60)
