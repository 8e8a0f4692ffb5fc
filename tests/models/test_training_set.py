"""Copies, groups, weights, categories and sparse matrices, as classifiers take them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lexatom
from lexatom.graphs import variants
from lexatom.models.training_set import check_groups, labels_of_samples, merge_copies


def test_a_labelled_copy_stands_for_its_set_and_disagreeing_ones_stay():
    X = np.eye(3)[[0, 0, 0, 1, 1, 1, 2]]
    weights = np.array([9.0, 1, 3, 2, 2, 9, 4])
    merged = merge_copies(X, np.array([-1, 0, 0, 0, 1, -1, 1]), weights=weights)
    assert merged.rows.tolist() == [1, 3, 4, 6]
    assert merged.representatives.tolist() == [0, 0, 0, 1, 2, 1, 3]
    assert merged.groups.tolist() == [0, 1, 1, 3]
    assert_allclose(merged.weights, np.array([2, 2, 2, 4]) / 2.5)


def test_named_groups_join_through_copies_and_blanks_stand_alone():
    groups = check_groups(["a", "a", "b", "b", None, None], 6)
    merged = merge_copies(np.eye(5)[[0, 1, 1, 2, 3, 4]], np.zeros(6, int), groups)
    assert merged.groups.tolist() == [0, 0, 0, 3, 4]
    with pytest.raises(ValueError, match="groups has shape"):
        check_groups([1, 2], 6)


def test_a_new_label_on_any_copy_reaches_its_sample():
    found = labels_of_samples(np.array([-1, 0, 0, 1, -1]), np.array([0, 0, 1, 1, 2]))
    assert found.tolist() == [0, 1, -1]


@pytest.mark.parametrize("name", ["JPDLLR", "DLDL", "AutoClassifier", "SRC", "FDDL"])
def test_repeating_rows_changes_nothing(name, digits, rng):
    X, y = digits[0][:120], digits[1][:120]
    rows = np.r_[np.arange(120), rng.integers(120, size=300)]
    model = getattr(lexatom, name)()
    model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
    expected = model.fit(X, y).predict_proba(digits[0][-50:])
    assert_allclose(model.fit(X[rows], y[rows]).predict_proba(digits[0][-50:]), expected, atol=1e-5)


def test_every_row_of_a_burst_gets_a_label_and_keeps_a_given_one(digits, rng):
    X = np.repeat(digits[0][:200], 4, axis=0) + 0.2 * rng.normal(size=(800, 64))
    truth, rows = np.repeat(digits[1][:200], 4), np.arange(800)
    y = np.where((rows < 120) & (rows % 4 == 2), truth, -1)
    model = lexatom.DLDL(random_state=0).fit(X, y)
    assert len(model.record_.rows) <= 200
    assert_array_equal(model.transduction_[:120], truth[:120])
    y[0] = (y[2] + 1) % 10
    assert_array_equal(model.refit(y).transduction_[[0, 2]], y[[0, 2]])


def patients(rng):
    """Rows that show whose they are, and labels that show nothing else."""
    owners = np.repeat(np.arange(40), 6)
    return rng.normal(size=(40, 60))[owners] + rng.normal(size=(240, 60)), owners % 2, owners


@pytest.mark.parametrize("name", ["SRC", "CRC", "FDDL", "JPDLLR", "DLDL", "AutoClassifier"])
def test_no_row_is_vouched_for_by_its_own_group(name, rng, monkeypatch):
    monkeypatch.setattr(variants, "_FEWEST_ROWS", 1000)  # Or the patients are found without names.
    X, y, owners = patients(rng)
    claims = [
        lexatom.review(getattr(lexatom, name)().fit(X, y, groups=groups), X, y).accuracy.value
        for groups in (None, owners)
    ]
    assert claims[0] > 0.85
    assert claims[1] < 0.72


def test_folds_keep_copies_and_groups_out_of_training(rng):
    X, y, owners = patients(rng)
    X, y = np.vstack([X, X]), np.r_[y, np.full(240, -1)]
    groups = np.r_[owners, 100 + np.arange(240)]
    for train, test in lexatom.LabelledKFold(4).split(X, y, groups):
        assert not set(np.tile(owners, 2)[train]) & set(owners[test])
        assert len(train) == 360


@pytest.fixture
def table(rng):
    colour = rng.choice(["red", "green", "blue"], 200)
    frame = pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(200)],
            "colour": colour,
            "grade": pd.Categorical(rng.integers(3, size=200)),
            "size": rng.normal(size=200).round(3).astype(str),
            "weight": rng.normal(size=200),
        }
    )
    return frame, colour == "red"


@pytest.mark.parametrize("name", ["AutoClassifier", "DLDL", "JPDLLR"])
def test_columns_of_categories_are_features(name, table, tmp_path):
    frame, y = table
    lexatom.save(getattr(lexatom, name)().fit(frame[:150], y[:150]), tmp_path / "model")
    model, queries = lexatom.load(tmp_path / "model"), frame[150:].copy()
    assert model.encoder_.categories == [[], ["blue", "green", "red"], ["0", "1", "2"], None, None]
    assert model.score(queries, y[150:]) > 0.95
    assert_array_equal(lexatom.review(model, queries).label, model.predict(queries))
    queries["grade"] = 7.0
    assert model.score(queries, y[150:]) > 0.9
    with pytest.raises(ValueError, match="feature names"):
        model.predict(queries[queries.columns[::-1]])


def test_a_slip_in_a_column_of_numbers_is_named(table):
    frame, y = table
    frame.loc[7, "size"] = "1,5 cm"
    with pytest.raises(ValueError, match=r"'size'.*row 7 has '1,5 cm'"):
        lexatom.CRC().fit(frame, y)


def test_a_sparse_matrix_gives_the_same_model(digits):
    X, y = digits[0][:100], digits[1][:100]
    found = lexatom.CRC().fit(sparse.csr_array(X), y).predict_proba(sparse.coo_matrix(X))
    assert_allclose(found, lexatom.CRC().fit(X, y).predict_proba(X))


def test_a_very_wide_sparse_matrix_is_never_made_dense(rng, tmp_path):
    y = np.arange(200) % 2
    topical = rng.integers(20, size=(200, 10)) + 20 * y[:, None]
    words = np.hstack([topical, rng.integers(10**7, size=(200, 10))]).ravel()
    X = sparse.csr_array((np.ones(4000), (np.arange(4000) // 20, words)), (200, 10**7))
    lexatom.save(lexatom.CRC().fit(X[:100], y[:100]), tmp_path / "model")
    assert lexatom.load(tmp_path / "model").score(X[100:], y[100:]) > 0.95


def test_a_masked_value_is_missing(digits):
    X = np.ma.masked_array(digits[0][:50], np.arange(50 * 64).reshape(50, 64) == 70)
    with pytest.raises(ValueError, match="NaN at row 1, column 6"):
        lexatom.CRC().fit(X, digits[1][:50])
