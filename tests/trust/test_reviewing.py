import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import lexatom
from lexatom import CRC, DLDL, SRC, review
from lexatom.models import record as memory
from lexatom.solvers.rows import unit_rows
from lexatom.trust.estimates import Evidence, Strangers, count, counted, infer
from lexatom.trust.predictions import cross_validated_probabilities


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), atol=1e-5)
    assert first.accuracy[:3] == pytest.approx(second.accuracy[:3], abs=1e-5)


def test_new_samples_get_what_predict_gives(named, blobs):
    X, _ = blobs(range(6), 10, seed=1)
    found = review(named.model, X)
    assert_array_equal(found.label, named.model.predict(X))
    assert_allclose(found.probabilities, named.model.predict_proba(X))
    assert_array_equal(found.second_label, found.probabilities.argsort(axis=1)[:, -2])
    assert set(found.source) == {"predicted"}
    assert np.isnan(found.suspect).all()


def test_the_pool_gets_its_transduction_in_any_order(named):
    found = review(named.model, named.X[::-1], named.given[::-1])
    assert_array_equal(found.label[::-1], named.model.transduction_)
    assert_array_equal(found.source[::-1] == "given", named.given >= 0)


def test_the_interval_holds_the_true_accuracy(named):
    found = review(named.model, named.X, named.given)
    truth = np.mean((found.label == named.truth)[named.given < 0])
    assert 0.7 < truth < 0.99
    assert found.accuracy.low < truth < found.accuracy.high < found.accuracy.low + 0.25
    assert not found.notes


def test_unnamed_classes_in_the_pool_are_novel_and_lower_the_estimate(unnamed):
    found, is_open = review(unnamed.model, unnamed.X, unnamed.given), unnamed.given < 0
    assert roc_auc_score(unnamed.truth[is_open] >= 6, found.novelty[is_open]) > 0.98
    truth = np.mean((found.label == unnamed.truth)[is_open])
    assert truth < 0.75
    assert found.accuracy.value == pytest.approx(truth, abs=0.06)
    assert "unlike the labelled training data" in found.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_an_unnamed_class_that_stands_apart_is_found_from_five_labels_a_class(blobs, seed):
    X, y = blobs(range(seed, seed + 8), 60, seed)
    given = np.where((np.arange(480) < 40) & (y > seed), y, -1)
    found = review(DLDL(20, random_state=0).fit(X, given), X, given)
    assert np.mean((found.status == "novel") == (y == seed)) > 0.9


def test_large_classes_are_not_taken_for_unnamed_ones(digits, rng):
    kept = rng.permutation(np.flatnonzero(np.isin(digits[1], [3, 8]) | (rng.random(1797) < 0.1)))
    X, y = digits[0][kept], digits[1][kept]
    firsts = np.concatenate([np.flatnonzero(y == label)[:5] for label in range(10)])
    given = np.where(np.isin(np.arange(len(y)), firsts), y, -1)
    assert np.mean(review(DLDL(random_state=0).fit(X, given), X, given).status == "novel") < 0.35


def test_labels_of_another_type_are_refused(unnamed):
    with pytest.raises(ValueError, match="classes are numbers"):
        review(unnamed.model, unnamed.X, unnamed.truth.astype(str))


def test_new_samples_of_an_unnamed_class_are_novel_too(unnamed, blobs):
    X, y = blobs(range(8), 10, seed=1)
    assert np.mean((review(unnamed.model, X).status == "novel") == (y >= 6)) > 0.9


@pytest.mark.parametrize("name", ["DLDL", "JPDLLR", "SRC", "AutoClassifier"])
def test_foreign_classes_are_novel_and_their_batch_gets_a_warning(name, blobs):
    model = getattr(lexatom, name)().fit(*blobs(range(5), 20))
    X, y = blobs(range(8), 20, seed=1)
    found = review(model, X)
    assert roc_auc_score(y >= 5, found.novelty) > 0.95
    assert found.notes
    assert found.accuracy.low < 0.7
    assert not review(model, X[y < 5]).notes
    assert_allclose(review(model, X[7:8]).novelty, found.novelty[7], atol=1e-3)


def test_clumped_labels_are_noticed(blobs):
    X, y = blobs(range(4), 60)
    X[4:24] = np.tile(X[:4], (5, 1)) + 0.1 * (X[4:24] - X[24:44])
    given = np.where(np.arange(len(y)) < 24, y, -1)
    found = review(DLDL(20, random_state=0).fit(X, given), X, given)
    assert "resemble each other" in found.notes[-1]
    assert found.accuracy.high - found.accuracy.low > 0.3


@pytest.mark.parametrize(("name", "n_each"), [("DLDL", 25), ("JPDLLR", 25), ("CRC", 160)])
def test_wrong_labels_are_suspect_and_kept(name, n_each, blobs):
    X, truth = blobs(range(4), n_each)
    is_wrong = np.arange(len(X)) % 23 == 0
    given = np.where(is_wrong, (truth + 1) % 4, truth)
    found = review(getattr(lexatom, name)().fit(X, given), X, given)
    assert_array_equal(found.label, given)
    assert roc_auc_score(is_wrong, found.suspect) > 0.99
    assert_array_equal(found.second_label[is_wrong], truth[is_wrong])
    assert np.mean((found.status == "suspect") == is_wrong) > 0.97
    assert found.accuracy.low < 1 - is_wrong.mean() < found.accuracy.high


def test_the_cross_validated_regression_sees_no_label_of_a_rows_group(blobs, rng):
    X, y = blobs(range(3), 30)
    rows, groups = unit_rows(np.repeat(X, 4, axis=0)), np.repeat(np.arange(90), 4)

    def accuracy(labels, groups):
        found = cross_validated_probabilities(rows, labels[np.arange(360) // 4], groups, 3)
        return np.mean(found.argmax(axis=1) == np.repeat(labels, 4))

    noise = rng.permutation(y)
    assert accuracy(y, groups) > 0.95
    assert accuracy(noise, groups) < 0.5 < 0.9 < accuracy(noise, np.arange(360))


def test_labels_that_the_model_has_not_seen_are_counted(named, blobs):
    X, y = blobs(range(7), 10, seed=1)
    found = review(named.model, X, y)
    assert_array_equal(found.label, y)
    assert found.accuracy.value == named.model.score(X, y)
    assert_array_equal(np.isnan(found.suspect), y == 6)


@pytest.mark.parametrize(("n_right", "n"), [(0, 5), (43, 50), (7, 7)])
def test_a_count_gets_wilsons_interval(n_right, n):
    expected = binomtest(n_right, n).proportion_ci(method="wilson")
    assert counted(n_right, n, "")[1:3] == pytest.approx(tuple(expected), abs=1e-4)


def test_only_predictions_are_rejected(named):
    found = review(named.model, named.X, named.given, min_confidence=0.9)
    assert_array_equal(found.status == "rejected", (found.confidence < 0.9) & (named.given < 0))
    assert "rejected" in repr(found)


@pytest.mark.parametrize("name", ["DLDL", "SRC", "JPDLLR"])
def test_a_lone_label_is_never_suspect(name, blobs):
    X, y = blobs(range(3), 10)
    model = getattr(lexatom, name)().fit(X[:3], y[:3])
    found = review(model, X, np.where(np.arange(30) < 3, y, -1))
    assert np.isnan(found.suspect).all()
    assert "rough guess" in str(found.accuracy)
    assert str(review(model, X[:3], y[:3]).accuracy).startswith("unknown")


def test_a_loaded_model_gives_the_same_review(unnamed, tmp_path):
    lexatom.save(unnamed.model, tmp_path / "model")
    data = unnamed.X, unnamed.given
    assert_same(review(lexatom.load(tmp_path / "model"), *data), review(unnamed.model, *data))


def test_a_refit_is_studied_afresh(unnamed):
    model = DLDL(30, random_state=0).fit(unnamed.X, unnamed.given)
    assert review(model, unnamed.X, unnamed.given).notes
    given = np.where(np.arange(len(unnamed.X)) < 64, unnamed.truth, -1)
    assert not review(model.refit(given), unnamed.X, given).notes


def test_frames_text_labels_and_pipelines(blobs):
    X, y = blobs(range(3), 10)
    frame, names = pd.DataFrame(X).add_prefix("x"), np.array(["ant", "bee", "cat"])[y]
    plain = review(SRC().fit(X, names), X, names)
    model = SRC().fit(frame, names)
    assert_same(review(model, frame, pd.Series(names)), plain)
    with pytest.raises(ValueError, match="feature names"):
        review(model, frame.iloc[:, ::-1])
    pipeline = make_pipeline(lexatom.Conditioner(), SRC()).fit(X, names)
    assert_allclose(review(pipeline, X, names).suspect, plain.suspect, atol=1e-3)


def test_a_dask_array_is_reviewed_like_any_other(named):
    lazy = pytest.importorskip("dask.array").from_array(named.X, (100, -1))
    assert_same(review(named.model, lazy, named.given), review(*named[:3]))


@pytest.mark.parametrize("value", [0, 1])
def test_identical_samples_get_no_confidence(value):
    X, given = np.full((40, 20), value), np.r_[[0, 1] * 3, [-1] * 34]
    found = review(DLDL().fit(X, given), X, given)
    assert np.isfinite(found.novelty).all()
    assert found.accuracy.low < 0.5


def test_minus_one_is_a_class_if_the_model_has_it(blobs):
    X, y = blobs([0, 1], 10)
    assert set(review(CRC().fit(X, 2 * y - 1), X, 2 * y - 1).source) == {"given"}


def test_a_large_set_keeps_few_examples_and_reviews_all(blobs, monkeypatch):
    monkeypatch.setattr(memory, "_MAX_EXAMPLES", 300)
    monkeypatch.setattr("lexatom.features.validation._BLOCK_ROWS", 170)
    X, y = blobs(range(6), 100)
    given = np.where((np.arange(600) < 60) & (y < 5), y, -1)
    model = DLDL(20, random_state=0).fit(X, given)
    assert len(model.record_.example_rows) == 300
    assert roc_auc_score(y == 5, review(model, X, given).novelty) > 0.98


def test_bad_input_is_named(named):
    with pytest.raises(TypeError, match="not a SVC"):
        review(SVC().fit(named.X, named.truth), named.X)
    with pytest.raises(NotFittedError):
        review(lexatom.AutoClassifier(), named.X)
    with pytest.raises(ValueError, match="420 and 3"):
        review(named.model, named.X, [0, 1, 2])
    with pytest.raises(ValueError, match="min_confidence"):
        review(named.model, named.X, min_confidence=90)
    with pytest.raises(ValueError, match="row 0, column 0"):
        review(named.model, np.full((2, 40), np.inf), [0, 1])


def test_copies_are_named_and_count_once(blobs, rng):
    model = CRC().fit(*blobs(range(4), 10, noise=2))
    X, y = blobs(range(4), 15, seed=1, noise=2)
    rows = np.r_[np.arange(60), np.repeat(np.arange(30), 5)]
    repeated = X[rows] + 0.02 * rng.normal(size=(210, 40)) * (np.arange(210) > 100)[:, None]
    for labels in (None, y):
        once = review(model, X, labels)
        found = review(model, repeated, None if labels is None else y[rows])
        assert_array_equal(found.copy_of, np.r_[np.full(60, -1), rows[60:]])
        assert found.accuracy[:3] == pytest.approx(once.accuracy[:3])
        assert_array_equal(found.suspect, once.suspect[rows])


def test_near_copies_of_training_samples_are_no_test(blobs, rng):
    (X, y), (new, truth) = blobs(range(4), 15, noise=3), blobs(range(4), 15, seed=1, noise=3)
    model, twins = SRC().fit(X, y), X + 0.05 * rng.normal(size=X.shape)
    found = review(model, np.vstack([twins, new]), np.r_[y, truth])
    assert found.accuracy.value == model.score(new, truth) < 0.95
    assert "copies of training samples" in str(review(model, twins, y).accuracy)


def test_a_copy_of_a_labelled_sample_has_its_label_and_its_doubt(blobs):
    X, y = blobs(range(3), 30)
    X, given = np.vstack([X, X[:2]]), np.r_[1, y[1:45], np.full(47, -1)]
    found = review(DLDL(20, random_state=0).fit(X, given), X, given)
    assert found.label[90:].tolist() == [1, 1]
    assert found.status[[0, 90, 1, 91]].tolist() == ["suspect", "unsure", "ok", "ok"]


@pytest.mark.parametrize("name", ["CRC", "JPDLLR", "DLDL"])
def test_labels_that_cannot_leave_their_group_calibrate_nothing(blobs, name):
    X, y = blobs(range(3), 30, noise=3)
    given = np.where(np.arange(90) < (30 if name == "DLDL" else 90), y, -1)
    model = getattr(lexatom, name)().fit(X, given, groups=y)
    found = review(model, blobs(range(3), 20, seed=1, noise=3)[0])
    assert "rough guess" in found.accuracy.basis
    assert found.accuracy.value < 0.85


def test_hundreds_of_classes_are_calibrated(rng):
    y = np.arange(1200) % 300
    X = rng.normal(size=(300, 32))[y] + 0.8 * rng.normal(size=(1200, 32))
    found = review(CRC().fit(X[:900], y[:900]), X[900:])
    assert "on 600 held-out" in found.accuracy.basis
    # A class that has lost one of its three labels does somewhat worse.
    assert 0 < np.mean(found.label == y[900:]) - found.accuracy.value < 0.08


def test_a_dominant_class_is_not_novel_and_its_estimates_hold(blobs):
    def draw(seed):
        (X, y), (more, zeros) = blobs(range(5), 15, seed, 1.8), blobs([0], 400, seed + 1, 1.8)
        return np.vstack([X, more]), np.r_[y, zeros]

    (X, y), (new, truth) = draw(0), draw(2)
    given = np.where(np.arange(475) < 25, y, -1)
    model = DLDL(20, random_state=0).fit(X, given)
    for found, labels in ((review(model, X, given), y), (review(model, new), truth)):
        assert found.accuracy.value == pytest.approx(np.mean(found.label == labels), abs=0.1)
        assert np.mean(found.status == "novel") < 0.05
        assert not found.notes


def test_rare_classes_are_doubted_in_a_batch_that_one_class_dominates(blobs):
    model, (X, _) = CRC().fit(*blobs(range(4), 40, noise=2.3)), blobs([0], 900, seed=1, noise=2.3)
    found = review(model, X)
    assert np.mean(found.label[found.confidence > 0.6] != 0) > 0.015
    assert np.mean(found.label[found.status == "ok"] != 0) < 0.005
    assert all(found.precision[label].value < 0.4 for label in (1, 2, 3))


def test_classes_that_take_turns_keep_their_shares(blobs):
    model, (X, _) = CRC().fit(*blobs([0, 1], 200, noise=3)), blobs([0, 1], 2000, seed=1, noise=3)
    found = review(model, X)
    assert np.mean(found.status[found.confidence > 0.7] == "unsure") == 0


def test_guesses_are_not_ok(named, rng):
    found = review(named.model, named.X, named.given)
    assert found.confidence[found.status == "ok"].min() >= 0.6
    assert found.confidence[found.status == "unsure"].max() < 0.6
    X = rng.normal(size=(300, 20))
    found = review(SRC().fit(X[:100], np.arange(100) % 2), X[100:])
    assert "ok" not in found.status


def test_each_class_gets_its_precision_and_recall(named, blobs):
    X, y = blobs(range(6), 20, seed=1, noise=1.9)
    found = review(named.model, X, y)
    exact = precision_recall_fscore_support(y, found.predicted, average=None)
    for estimates, values in zip((found.precision, found.recall), exact, strict=False):
        assert_allclose([estimates[c].value for c in range(6)], values)
    found, is_open = review(named.model, named.X, named.given), named.given < 0
    exact = precision_recall_fscore_support(
        named.truth[is_open], found.label[is_open], average=None
    )
    for estimates, values in zip((found.precision, found.recall), exact, strict=False):
        assert sum(estimates[c].low <= values[c] <= estimates[c].high for c in range(6)) >= 5
    assert "precision" in repr(found)


def test_errors_that_go_together_in_a_group_widen_the_interval():
    groups = np.repeat(np.arange(20), 10)
    truth, predicted = np.zeros(200, int), (groups < 5).astype(int)
    assert count(truth, predicted, 2, groups, "").accuracy[:3] == pytest.approx(
        counted(15, 20, "")[:3]
    )
    apart = count(truth, predicted, 2, np.arange(200), "").accuracy
    assert apart[:3] == pytest.approx(counted(150, 200, "")[:3])


def test_the_interval_holds_where_a_batch_has_other_class_shares(rng):
    def draw(n_rows, share):
        """Two normal classes, and their exact probabilities where the second has a tenth."""
        truth = (rng.random(n_rows) < share).astype(int)
        second = 1 / (1 + 9 * np.exp(-2 * rng.normal(2 * truth - 1)))
        return truth, np.column_stack([1 - second, second])

    evidence = Evidence(*draw(300, 0.1), np.array([0.9, 0.1]), 1)
    truth, probabilities = draw(1000, 0.6)
    accuracy = np.mean(probabilities.argmax(axis=1) == truth)
    found = infer(probabilities, Strangers(np.zeros(1000), 0, 0), evidence).accuracy
    assert found.low <= accuracy <= found.high
    assert abs(found.value - accuracy) < 0.07 < probabilities.max(axis=1).mean() - accuracy
