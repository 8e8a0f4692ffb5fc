from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm

from lexatom import DLDL, JPDLLR, AutoClassifier
from lexatom.models import auto, training_set
from lexatom.models.base import Classifier


@pytest.fixture
def fits(monkeypatch):
    """The name of each method that gets fitted."""
    names, read = [], Classifier._read

    def record(model, *arguments):
        if not isinstance(model, AutoClassifier):
            names.append(type(model).__name__)
        return read(model, *arguments)

    monkeypatch.setattr(Classifier, "_read", record)
    return names


@pytest.fixture(scope="module")
def shuffled(digits):
    order = np.random.default_rng(0).permutation(len(digits[0]))[:400]
    return digits[0][order], digits[1][order]


def few(y, n_each):
    ranks = np.array([np.sum(y[:i] == label) for i, label in enumerate(y)])
    return np.where(ranks < n_each, y, -1)


@pytest.mark.parametrize(("n_each", "tried"), [(3, ["DLDL"]), (8, ["DLDL", "JPDLLR"])])
def test_few_labels_go_to_dldl(n_each, tried, shuffled, fits):
    X, given = shuffled[0], few(shuffled[1], n_each)
    model = AutoClassifier(random_state=0).fit(X, given)
    assert fits == tried
    assert model.reason_.startswith(f"Chose DLDL: only {10 * n_each} of 400 samples have a label")
    assert list(model.validation_) == tried
    alone = DLDL(random_state=0).fit(X, given)
    assert_array_equal(model.predict_proba(X), alone.predict_proba(X))
    assert_array_equal(model.transduction_, alone.transduction_)


def test_labelled_images_go_to_jpdl_lr_in_one_fit(shuffled, fits):
    stack, y = shuffled[0].reshape(-1, 8, 8), shuffled[1]
    model = AutoClassifier(image_shape=(8, 8), random_state=0).fit(stack[:100], y[:100])
    assert fits == ["JPDLLR"]
    alone = JPDLLR(image_shape=(8, 8), random_state=0).fit(stack[:100], y[:100])
    assert_array_equal(model.predict_proba(stack), alone.predict_proba(stack))


def test_validation_overrules_a_favourite_that_fails(shuffled, monkeypatch):
    make = AutoClassifier._make

    def with_a_crippled_dldl(model, name):
        crippled = {"n_atoms": 5, "label_update": "soft"}
        return make(model, name).set_params(**crippled if name == "DLDL" else {})

    monkeypatch.setattr(AutoClassifier, "_make", with_a_crippled_dldl)
    model = AutoClassifier(random_state=0).fit(shuffled[0], few(shuffled[1], 8))
    assert "Chose JPDLLR, which is clearly better" in model.reason_
    assert np.mean(model.transduction_ == shuffled[1]) > 0.85


def test_one_label_per_class_needs_no_comparison(shuffled, fits):
    model = AutoClassifier().fit(shuffled[0][:150], few(shuffled[1][:150], 1))
    assert (fits, model.validation_) == (["DLDL"], {})
    assert "too few labels" in model.reason_


def test_missing_values_do_not_rule_out_the_pool(shuffled):
    X, given = shuffled[0][:100].copy(), few(shuffled[1][:100], 3)
    X[3, 20] = np.nan
    model = AutoClassifier().fit(X, given)
    assert "DLDL learns from the rest too" in model.reason_
    assert_array_equal(model.transduction_[given >= 0], given[given >= 0])


def test_published_reaches_the_method(shuffled):
    model = AutoClassifier.published().fit(shuffled[0][:100], few(shuffled[1][:100], 1))
    assert model.estimator_.get_params() == DLDL.published().get_params()
    with pytest.raises(ValueError, match="settings must be one of"):
        AutoClassifier(settings="paper").fit(*shuffled)


@pytest.mark.parametrize(("n_won", "n_lost"), [(5, 2), (7, 1), (20, 12), (25, 12), (0, 0)])
def test_on_the_same_samples_the_comparison_is_mcnemars(n_won, n_lost):
    outcomes = np.repeat([[1.0, 0], [0, 1], [1, 1]], [n_won, n_lost, 500], axis=0)
    tested = np.arange(len(outcomes))
    trials = (auto._Trial(None, tested, tested, is_right) for is_right in outcomes.T)
    expected = n_won - n_lost > norm.ppf(0.95) * np.sqrt(n_won + n_lost)
    assert auto._is_clearly_better(*trials, np.ones(1000)) == expected


def test_errors_on_rare_classes_do_not_outweigh_the_dominant_one():
    labels, rows = np.repeat(np.arange(6), 5), np.arange(30)
    pool = SimpleNamespace(semi_supervised=True, class_prior_=np.r_[0.9, np.full(5, 0.02)])
    favourite = auto._Trial(pool, rows, rows, 1.0 * (labels < 3))
    challenger = auto._Trial(None, rows, rows, 1.0 * (rows >= 2))
    assert auto._is_clearly_better(challenger, favourite, np.ones(30))
    weights = auto._representative_weights(pool, labels)
    assert not auto._is_clearly_better(challenger, favourite, weights)


def test_stated_shares_and_weights_reach_the_method(shuffled):
    X, y = shuffled
    model = AutoClassifier(class_prior="uniform", random_state=0).fit(X, y, 1.0 * (y > 0))
    assert model.estimator_.class_prior == "uniform"
    assert model.classes_.tolist() == list(range(1, 10))
    assert 0 not in model.transduction_


def test_copies_are_found_once_for_both_methods(shuffled, fits, monkeypatch):
    monkeypatch.delattr(training_set, "find_copies")
    rows = np.r_[np.arange(400), np.arange(50)]
    X, given = shuffled[0][rows], few(shuffled[1], 8)[rows]
    model = AutoClassifier(random_state=0).fit(X, given, groups=rows // 2)
    assert fits == ["DLDL", "JPDLLR"]
    assert_array_equal(model.estimator_.record_.groups, np.arange(400) // 2 * 2)
