import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_wine,
    make_circles,
    make_classification,
)
from sklearn.model_selection import train_test_split

import lexatom
from lexatom import JPDLLR
from lexatom.models.jpdl import sizes


def plain(*size, **parameters):
    return JPDLLR(*size, **{"repair": False, "random_state": 0} | parameters)


def halves(X, y):
    train, test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    return (train, y_train), (test, y_test)


def held_out_accuracy(model, y):
    return np.mean(model.held_out_scores_.argmax(axis=1) == y[model.held_out_])


@pytest.fixture(scope="module")
def split(digits):
    return halves(digits[0][:600], digits[1][:600])


def test_repair_restores_accuracy_on_stuck_pixels(digits):
    images = np.kron(digits[0][:500].reshape(-1, 8, 8), np.ones((2, 2)))
    train, test = halves(lexatom.corrupt(images, "white", 0.5, random_state=0), digits[1][:500])
    repaired, raw = (plain(image_shape=(16, 16), repair=on).fit(*train) for on in (True, False))
    assert repaired.score(*test) > max(0.93, raw.score(*test) + 0.05)
    assert raw.repair_ is None


def test_published_learns_an_orthonormal_projection_of_the_samples(split):
    model = JPDLLR.published(n_components=20, n_atoms_per_class=8, random_state=0).fit(*split[0])
    assert_allclose(model.projection_ @ model.projection_.T, np.eye(20), atol=1e-9)
    unit = split[1][0] / np.linalg.norm(split[1][0], axis=1, keepdims=True)
    assert_allclose(
        model.transform(split[1][0]),
        model.describer_.scale_[0] * unit @ model.projection_.T,
        atol=1e-9,
    )
    history = model.objective_history_["total"]
    assert len(history) == model.n_iter_ == 10
    assert history[-1] < history[0]
    assert model.components_.shape == (80, 20)
    assert model.score(*split[1]) > 0.93


def test_joint_learning_helps_in_few_dimensions(split):
    joint, fixed = (plain(3, joint=on).fit(*split[0]).score(*split[1]) for on in (True, False))
    assert joint > fixed


@pytest.mark.parametrize("rule", ["global", "local", "linear"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("whiten", [True, False])
def test_every_form_classifies_and_survives_saving(rule, kernel, whiten, split, tmp_path):
    model = plain(15, rule=rule, kernel=kernel, whiten=whiten, views="values", max_iter=1)
    assert model.fit(*split[0]).score(*split[1]) > 0.9
    lexatom.save(model, tmp_path / "model")
    scores = lexatom.load(tmp_path / "model").decision_function(split[1][0][:5])
    assert_allclose(scores, model.decision_function(split[1][0][:5]))


def test_each_choice_can_be_fixed_and_the_chosen_ones_give_the_same_model(split):
    names = "views", "gamma", "ridge", "spread", "n_components", "rule"
    wanted = dict(zip(names, [("edges", "roots"), 0.5, 0.1, 0.25, 7, "global"], strict=True))
    model = plain(image_shape=(8, 8), **wanted).fit(*split[0])
    assert {name: getattr(model, f"{name}_") for name in names} == wanted
    free = plain(image_shape=(8, 8)).fit(*split[0])
    fixed = plain(image_shape=(8, 8), **{name: getattr(free, f"{name}_") for name in names})
    assert np.mean(fixed.fit(*split[0]).predict(split[1][0]) == free.predict(split[1][0])) > 0.99


def test_the_kernel_parts_what_no_plane_can():
    X, y = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    train, test = halves(np.column_stack([X, np.zeros(400)]), y + 2 * (X[:, 0] * X[:, 1] > 0))
    curved, flat = (
        plain(2, kernel=kernel).fit(*train).score(*test) for kernel in ("rbf", "linear")
    )
    assert curved > max(0.9, flat)


def test_few_landmarks_still_learn_from_every_sample(split):
    model = plain(n_landmarks=60).fit(*split[0])
    assert len(model.landmarks_) == 60
    assert model.score(*split[1]) > 0.92


def test_many_rows_get_many_landmarks_only_if_they_need_them(monkeypatch):
    monkeypatch.setattr(sizes, "_LANDMARKS", (40, 200))
    X = np.random.default_rng(0).uniform(0, 6, (2400, 2))
    chessboard = X, X.astype(int).sum(axis=1) % 2
    for data, size in ((make_classification(2400, 8, random_state=0), 40), (chessboard, 200)):
        train, test = halves(*data)
        model = plain().fit(*train)
        assert len(model.landmarks_) == size
        assert model.score(*test) > 0.85


def test_a_large_set_gives_a_model_of_bounded_size():
    train, test = halves(*make_classification(18_000, 8, class_sep=2, random_state=0))
    model = plain(n_landmarks=100, gamma=0.3, ridge=0.2, n_atoms_per_class=8).fit(*train)
    assert len(model.held_out_) <= 4096
    assert abs(held_out_accuracy(model, train[1]) - model.score(*test)) < 0.01


def test_four_labels_a_class_never_fall_to_chance():
    X, y = load_breast_cancer(return_X_y=True)
    members = np.array([np.flatnonzero(y == label)[:60] for label in (0, 1)])
    for rows in np.split(members, 15, axis=1):
        assert plain().fit(X[rows.ravel()], y[rows.ravel()]).score(X, y) > 0.65


def test_tables_in_mixed_units_and_with_overlapping_classes():
    X, progress = load_diabetes(return_X_y=True)
    for data, least in ((load_wine(return_X_y=True), 0.95), ((X, progress > 140), 0.7)):
        train, test = halves(*data)
        assert plain().fit(*train).score(*test) > least


def test_a_rare_class_that_overlaps_does_not_drag_accuracy_below_the_majority():
    train, test = halves(
        *make_classification(1200, 6, weights=[0.9], class_sep=0.5, random_state=0)
    )
    model = plain().fit(*train)
    assert model.rule_ == "linear"
    assert model.score(*test) >= np.mean(test[1] == 0) - 0.005


@pytest.mark.parametrize("shape", [(200, 5), (200, 500)])
def test_held_out_scores_find_nothing_in_random_labels(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), np.arange(200) % 4
    model = plain().fit(X, y)
    assert held_out_accuracy(model, y) < 0.37
    assert model.predict_proba(rng.normal(size=shape)).max(axis=1).mean() < 0.4


def test_the_code_lies_mostly_on_the_predicted_class(split):
    (X, y), (queries, _) = split
    chain = (model := plain(rule="local").fit(X, y)).chain_
    codes = chain.rule.encode(chain.project(chain.condition(queries)))
    strongest = (codes @ np.eye(10)[model.atom_classes_]).argmax(axis=1)
    assert np.mean(strongest == model.predict(queries)) > 0.9


def test_weights_move_the_boundary_and_a_weight_of_zero_ignores_a_label():
    X, y = make_classification(400, 4, class_sep=0.5, random_state=0)
    even, heavy = (plain().fit(X, y, 1 + extra * y).predict(X).mean() for extra in (0, 9))
    assert heavy > even + 0.15
    is_spoiled = np.arange(400) % 2
    kept, spoiled = (
        plain().fit(X, labels, 1 - is_spoiled).decision_function(X)
        for labels in (y, y ^ is_spoiled)
    )
    assert_allclose(kept, spoiled)


def test_classes_that_differ_only_in_brightness_are_told_apart():
    y = np.arange(80) % 2
    images = np.random.default_rng(0).uniform(0.5, 1, (80, 8, 8)) * (100 + 100 * y[:, None, None])
    model = plain(image_shape=(8, 8)).fit(images[:40], y[:40])
    assert "brightness" in model.views_
    assert model.score(images[40:], y[40:]) == 1


@pytest.mark.parametrize("gain", [1 / 255, 255])
def test_pixels_given_as_vectors_keep_their_labels_on_another_scale(gain, split):
    model = plain(views="standardised").fit(*split[0])
    assert model.score(gain * split[1][0], split[1][1]) > model.score(*split[1]) - 0.02


@pytest.mark.parametrize(
    "setting",
    [
        {"kernel": "poly"},
        {"rule": "nearest"},
        {"projection_step": "paper"},
        {"spread": 2},
        {"spread": "wide"},
        {"gamma": 0},
        {"n_components": 0},
        {"views": "edges"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(setting, split):
    with pytest.raises(ValueError, match=next(iter(setting))):
        plain(**setting).fit(*split[0])


def test_two_images_a_class_never_swap_the_classes(digits):
    X, y = digits
    members = np.array([np.flatnonzero(y == label)[:20] for label in (6, 7)])
    for rows in map(np.ravel, np.split(members, 10, axis=1)):
        model = plain(image_shape=(8, 8), local_parts=False).fit(X[rows], y[rows])
        assert model.score(X[rows], y[rows]) == 1
