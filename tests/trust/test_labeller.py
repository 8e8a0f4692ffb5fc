import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from lexatom import Labeller
from lexatom.trust.guesser import _NOISE, _Process, similarity
from lexatom.trust.herding import _TEACHING, herd


def clusters(rng, sizes, noise=0.6):
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(sizes), 24))[y] + noise * rng.normal(size=(len(y), 24)), y


def finish(labeller, truth, n=20):
    asked = []
    while len(rows := labeller.ask(n)):
        assert len(rows) <= n
        labeller.tell(rows, truth[rows])
        asked += rows.tolist()
    assert len(set(asked)) == len(asked)
    return asked


def test_the_first_questions_are_one_of_each_cluster(rng):
    X, y = clusters(rng, [50] * 8)
    assert sorted(y[Labeller(X, random_state=0).ask(8)]) == list(range(8))


def test_a_rare_class_is_sought_out(rng):
    X, y = clusters(rng, [600, 300, 100, 4])
    labeller = Labeller(X, random_state=0)
    for _ in range(4):  # Drawn at random, 20 would miss it nine times in ten.
        labeller.tell(rows := labeller.ask(5), y[rows])
    assert_array_equal(labeller.review().label[y == 3], 3)


def test_sixty_answers_beat_three_times_as_many_random_ones(digits):
    X, y = digits
    labeller = Labeller(X, random_state=0)
    for _ in range(6):
        labeller.tell(rows := labeller.ask(10), y[rows])
    some = np.random.default_rng(0).permutation(len(y))[:180]
    peer = LogisticRegression(max_iter=1000).fit(X[some] / 16, y[some]).score(X / 16, y)
    assert np.mean(labeller.review().label == y) > max(peer, 0.94)


def test_it_stops_by_itself_with_a_true_claim(digits):
    X, y = digits
    labeller = Labeller(X, max_error=0.05, random_state=0)
    asked, found = finish(labeller, y, 40), labeller.review()
    assert labeller.is_certified
    assert np.mean(found.label != y) <= labeller.error_bound <= 0.05
    assert len(asked) < 400
    assert_array_equal(np.flatnonzero(found.source == "given"), np.sort(asked))
    assert "With 95% confidence, at most" in repr(found)


@pytest.mark.parametrize("flaw", ["no signal", "hidden mistakes"])
def test_a_model_that_cannot_know_is_rarely_certified_too_soon(flaw):
    def is_early(seed):
        rng = np.random.default_rng(seed)
        X, y = clusters(rng, [60, 60], noise=0.3)
        y = np.where(rng.random(120) < (0.5 if flaw == "no signal" else 0.17), 1 - y, y)
        finish(labeller := Labeller(X, max_error=0.1, random_state=seed), y, 15)
        return np.mean(labeller.review().label != y) > 0.1

    assert sum(map(is_early, range(30))) <= 3


def test_labels_given_in_bulk_teach_but_are_still_checked(rng):
    X, y = clusters(rng, [100, 100, 100])
    careless = np.where(rng.random(300) < 0.2, (y + 1) % 3, y)
    labeller = Labeller(X, max_error=0.05, random_state=0)
    labeller.tell(range(300), careless, seen=False)
    assert_array_equal(labeller.review().label, careless)
    assert labeller.error_bound == 1
    assert len(finish(labeller, y)) < 200
    assert np.mean(labeller.review().label != y) <= 0.05


def test_waiting_checks_come_back_first(rng):
    X, y = clusters(rng, [200, 200])
    labeller = Labeller(X, np.where(np.arange(400) < 40, y, -1), 0.05, random_state=0)
    first = labeller.ask(20)
    assert len(labeller.waiting_checks) > 10
    assert_array_equal(labeller.ask(10), first[:10])


def test_a_skipped_row_is_never_asked_again_unless_it_is_forgotten(rng):
    X, y = clusters(rng, [30, 30])
    labeller = Labeller(X, max_error=0, random_state=0)
    labeller.tell(skipped := labeller.ask(4), [None, "", np.nan, -1])
    assert set(finish(labeller, y)) == set(range(60)) - set(skipped)
    assert not labeller.is_certified
    labeller.forget(skipped[:1])
    assert_array_equal(labeller.ask(5), skipped[:1])


def test_any_row_can_be_told_corrected_and_given_a_new_class(rng):
    X, y = clusters(rng, [30, 30, 30])
    names, firsts = np.array(["ash", "birch", "cedar"]), np.unique(y, return_index=True)[1]
    labeller = Labeller(X)
    assert labeller.review().label.tolist() == [None] * 90
    labeller.tell(firsts, "ash")
    assert set(labeller.review().status) <= {"ok", "unsure", "novel"}
    labeller.tell(firsts[1:], names[1:])
    labeller.tell(firsts[:1], [None])  # A blank removes no label.
    assert_array_equal(labeller.review().label, names[y])


def test_copies_are_asked_once_and_share_the_answer(rng):
    X, y = clusters(rng, [20, 20], noise=3)
    labeller = Labeller(np.tile(X, (3, 1)), random_state=0)
    rows = labeller.ask(40)
    assert sorted(rows % 40) == list(range(40))
    labeller.tell(rows, y[rows % 40])
    found = labeller.review()
    assert_array_equal(found.label, np.tile(y, 3))
    assert_array_equal(found.copy_of[40:], np.tile(np.arange(40), 2))


def test_the_review_flags_a_wrong_label_and_a_stranger(rng):
    X, y = clusters(rng, [60, 60, 60])
    X[-1], given = 3 * rng.normal(size=24), np.where(np.arange(180) < 60, y, -1)
    given[0] = (y[0] + 1) % 3
    found = Labeller(X, given).review()
    assert np.flatnonzero(found.status == "suspect").tolist() == [0]
    assert (found.label[0], found.second_label[0], found.status[-1]) == (given[0], y[0], "novel")
    assert_allclose(found.probabilities.sum(axis=1), 1, atol=1e-5)


def test_a_frame_with_categories_and_gaps_is_taken(rng):
    y = np.arange(90) % 3
    sizes = np.where(rng.random(90) < 0.1, np.nan, y + 0.2 * rng.normal(size=90))
    frame = pd.DataFrame({"kind": np.array(["a", "b", "c"])[y], "size": sizes})
    assert np.mean(Labeller(frame, np.where(np.arange(90) < 9, y, -1)).review().label == y) > 0.95


def test_the_same_seed_asks_the_same_questions(rng):
    X, y = clusters(rng, [80, 80], noise=1.5)
    first, second = (finish(Labeller(X, max_error=0.1, random_state=3), y) for _ in range(2))
    assert first == second


def test_mistakes_are_refused_and_change_nothing(rng):
    X, _ = clusters(rng, [10, 10])
    labeller = Labeller(X, ["a", *[None] * 19])
    for call, cause in [
        (lambda: labeller.tell([20], ["a"]), "from 0 to 19"),
        (lambda: labeller.tell([1, 2], ["a"]), "2 rows, but 1 labels"),
        (lambda: labeller.tell([1], [3]), "mixes text and numbers"),
        (lambda: labeller.ask(0), "at least 1"),
        (lambda: Labeller(X, max_error=5), "below 1"),
        (lambda: Labeller(X, [0, 1]), "20 rows, but 2 labels"),
        (lambda: Labeller(np.ones((9, 3))), "2 different samples"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert np.sum(labeller.review().source == "given") == 1


def test_the_process_leaves_each_centre_out(rng):
    points, targets, centres = rng.normal(size=(9, 3)), rng.normal(size=(5, 2)), np.arange(2, 7)
    kernel = similarity(points / 2, points[centres] / 2)
    for row, mean in enumerate(_Process(kernel, centres).left_out(targets)):
        kept = centres != row
        gram = kernel[centres[kept]][:, kept] + _NOISE * np.eye(kept.sum())
        assert_allclose(mean, kernel[row, kept] @ np.linalg.solve(gram, targets[kept]), atol=1e-9)


def test_herding_agrees_with_recomputing_every_gain(rng):
    points, doubt, first = rng.normal(size=(60, 4)) / 2, rng.random(60), rng.random(60) / 3
    kernel, cover, expected = similarity(points, points) * (1 - np.eye(60)), first, []
    for _ in range(12):
        gains = doubt * (1 - cover) / (1 - first)
        gains += _TEACHING * np.maximum(kernel - cover, 0) @ doubt
        gains[expected] = -np.inf
        expected.append(gains.argmax())
        cover = np.maximum(cover, kernel[expected[-1]])
    picks = herd(points, np.arange(60), doubt, first, 12, np.random.RandomState(0))
    assert_array_equal(picks, expected)


def test_the_estimate_holds_named_groups_out_together(rng):
    patients = np.repeat(np.arange(12), 25)
    X = 1.2 * rng.normal(size=(12, 10))[patients] + rng.normal(size=(300, 10))
    y = np.where((patients < 8) & (np.arange(300) % 2 == 0), patients % 2, -1)  # Means nothing.
    assert Labeller(X, y).review().accuracy.value > 0.8
    found = Labeller(X, y, groups=patients).review()
    assert found.accuracy.value < 0.7
    assert found.group.tolist() == (25 * patients).tolist()
