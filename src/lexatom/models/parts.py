"""Local parts: a kernel ridge regression on each window of an image, whose votes are added.

A window that an occluder hides resembles no training window, so its scores are near zero and it
abstains. The votes are mixed with the scores of a rule that sees the whole image, and the more an
image looks occluded, the less that rule counts.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from lexatom.features.descriptors import (
    PART_MAPS,
    SAMPLE_IMAGES,
    Exposure,
    ImagePlanes,
    suits_descriptors,
)
from lexatom.models.labels import one_hot
from lexatom.models.sampling import draw_in_turn, has_classmates
from lexatom.models.training_set import TrainingSet
from lexatom.runtime.progress import track
from lexatom.runtime.state import derived, stored
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.discriminants import mixing_weights
from lexatom.solvers.gaussian import gaussian_kernel
from lexatom.solvers.ridge import KernelRidge
from lexatom.solvers.rows import thinned, unit_rows
from lexatom.types import Floats, Indices

# These were chosen on Extended Yale B, ORL, COIL, USPS and GTSRB under four kinds of occluder.
# Windows of 3/8 of a side lost 3 points on Yale B; more windows, or half or twice a gamma, moved
# the mean by 2 points or less.
_WINDOWS_PER_SIDE, _WINDOW_SHARE, _LEAST_WINDOW_PIXELS = 5, 0.25, 6
_GAMMAS, _RIDGE = {"contrast": 0.7, "gradients": 3.0, "contrast gradients": 4.0}, 0.1
_SCORE_FLOOR = 0.1  # Two held-out scores well below this say nothing of a window's reliability.
_MIXING_RIDGE, _LEAST_WEIGHT = 3.0, 0.1
# Candidates for the share of the votes in the mix. Occluded queries did best with the first.
_SHARES = (0.8, 0.65, 0.5, 0.3, 0.0)
# That share is reached between these quantiles of the held-out images' `_signs`. An earlier onset
# gained little under occlusion, and a later one lost up to 4 points there.
_ONSET_QUANTILES = (0.85, 0.995)

# Budgets: a window costs the cube of the training images, and stores images times classes.
_IMAGES, _IMAGES_PER_CLASS, _MAX_COEFFICIENTS = (512, 2048), 12, 2**19
_CHUNK_IMAGES = 256


@stored
class WindowRegressions:
    """The regressions on one descriptor, for all the windows."""

    descriptor: str
    gamma: float
    boxes: Floats
    #: Of the training images: (n_images, n_maps, height, width).
    maps: Floats
    #: (n_windows, n_images, n_classes + 1). The last column predicts the window's reliability.
    coefficients: Floats
    weight: float

    def apply(self, planes: Floats) -> tuple[Floats, Floats]:
        """For each window and image: the votes for each class, and the `_distances`."""
        maps, fitted, distances = _describe(planes, self.descriptor), [], []
        for box, known, coefficients in zip(
            self.boxes, self._windows, self.coefficients, strict=True
        ):
            kernel = gaussian_kernel(_window(maps, box), known, self.gamma)
            fitted.append(kernel @ coefficients)
            distances.append(_distances(kernel))
        return np.float32(self.weight) * _votes(np.array(fitted)), np.array(distances)

    @derived
    def _windows(self) -> list[Floats]:
        return [_window(self.maps, box) for box in self.boxes]


@stored
class LocalParts:
    """Mixes the votes of the windows of repaired images into the scores of the whole."""

    planes: ImagePlanes
    #: Each window's top, left, bottom and right, as shares of the image's height and width.
    boxes: Floats
    regressions: list[WindowRegressions]
    #: For each window, the mean distance of a training image from its nearest other.
    usual_distances: Floats
    #: What each of the two `_signs` of occlusion counts for.
    sign_weights: Floats
    #: The share of the votes in the mix, at two totals of those signs and beyond them.
    onset: Floats
    shares: Floats

    def mix(self, samples: Floats, scores: Floats) -> Floats:
        """The class scores, given those of the whole images."""
        return self.blend(scores, *_poll(self.planes, self.regressions, samples))

    def blend(self, scores: Floats, votes: Floats, distances: Floats) -> Floats:
        """`mix`, given the total votes and each window's distance from the training images."""
        occlusion = _signs(distances - self.usual_distances, scores) @ self.sign_weights
        shares = np.interp(occlusion, self.onset, self.shares).astype(scores.dtype)[:, None]
        return (1 - shares) * scores + shares * votes.astype(scores.dtype)

    def votes(self, samples: Floats) -> Floats:
        """Each window's vote for each class: (n_samples, n_windows, n_classes), at least 0."""
        planes = self.planes.apply(samples)
        return np.sum([each.apply(planes)[0] for each in self.regressions], axis=0).swapaxes(0, 1)


class _Learned(NamedTuple):
    """Regressions, with the total votes and the distances of their held-out training images."""

    regressions: WindowRegressions
    votes: Floats
    distances: Floats


def learn_parts(
    training: TrainingSet,
    image_shape: tuple[int, ...] | None,
    tested: Indices,
    scores: Floats,
) -> tuple[LocalParts | None, Floats]:
    """Learn parts to mix with another rule; return them, and the mix of the held-out scores.

    There are none for samples that are not images of at least 12 pixels a side, or past 724
    classes. Then the scores come back as they are.

    Parameters
    ----------
    training : TrainingSet
        With repaired images. Those that are `UNLABELLED` are not learned from.
    image_shape : tuple of int or None
    tested : ndarray of shape (n_tested,)
    scores : ndarray of shape (n_tested, n_classes)
        What the other rule gives the `tested` samples when they are held out.
    """
    samples, labels, groups = training.samples, training.labels, training.groups
    n_classes = scores.shape[1]
    if not suits_descriptors(image_shape, 2 * _LEAST_WINDOW_PIXELS):
        return None, scores
    if n_classes**2 > _MAX_COEFFICIENTS:
        return None, scores
    chosen = _choose_images(labels, n_classes)
    known = samples[thinned(chosen, SAMPLE_IMAGES)]
    planes = ImagePlanes.learn(known, image_shape, Exposure.of_peaks(known), np.float32)
    boxes, images = _boxes(image_shape), planes.apply(samples[chosen])
    learned = [
        _regress(images, name, boxes, labels[chosen], groups[chosen])
        for name in track(PART_MAPS, "Learning local parts")
    ]
    held_out = np.stack([each.votes for each in learned], axis=-1)
    weights = _weigh_descriptors(held_out, labels[chosen], groups[chosen])
    if not weights.any():
        return None, scores
    kept = np.flatnonzero(weights)
    regressions = [replace(learned[i].regressions, weight=float(weights[i])) for i in kept]
    own_distances = np.mean([learned[i].distances for i in kept], axis=0).T
    usual = own_distances.mean(axis=0)

    places = np.searchsorted(chosen, tested).clip(max=len(chosen) - 1)
    votes, distances = (held_out @ weights)[places], own_distances[places]
    if (is_new := chosen[places] != tested).any():
        votes[is_new], distances[is_new] = _poll(planes, regressions, samples[tested[is_new]])

    scale = _spread(scores) / (_spread(votes) or 1)
    regressions = [replace(each, weight=scale * each.weight) for each in regressions]
    signs = _signs(distances - usual, scores)
    # The floors keep rounding from passing for occlusion, where the images do not vary at all.
    sign_weights = 1 / np.maximum(signs.std(axis=0), (0.01, 0.01 * _spread(scores) or 1))
    onset = np.quantile(signs @ sign_weights, _ONSET_QUANTILES) + np.array([0, 0.1])
    common = planes, boxes, regressions, usual, sign_weights, onset
    candidates = [LocalParts(*common, np.array([share, _SHARES[0]])) for share in _SHARES]
    is_judged = has_classmates(labels[tested], groups[tested])

    def count_right(parts: LocalParts) -> int:
        predicted = parts.blend(scores, scale * votes, distances).argmax(axis=1)
        return int(np.sum(predicted == labels[tested], where=is_judged))

    best = max(candidates, key=count_right)
    return best, best.blend(scores, scale * votes, distances)


def _poll(
    planes: ImagePlanes, regressions: list[WindowRegressions], samples: Floats
) -> tuple[Floats, Floats]:
    """For each image, the total vote for each class, and each window's mean `_distances`."""

    def poll(chunk: slice) -> tuple[Floats, Floats]:
        images = planes.apply(samples[chunk])
        votes, distances = zip(*(each.apply(images) for each in regressions), strict=True)
        return np.sum(votes, axis=(0, 1)), np.mean(distances, axis=0).T

    votes, distances = zip(*map_chunks(poll, len(samples), _CHUNK_IMAGES), strict=True)
    return np.vstack(votes), np.vstack(distances)


def _choose_images(labels: Indices, n_classes: int) -> Indices:
    """Labelled samples, sorted, taken from the classes in turn."""
    size = min(np.clip(_IMAGES_PER_CLASS * n_classes, *_IMAGES), _MAX_COEFFICIENTS // n_classes)
    return np.sort(draw_in_turn(labels, size))


def _boxes(image_shape: tuple[int, ...]) -> Floats:
    height, width = np.maximum(_WINDOW_SHARE, _LEAST_WINDOW_PIXELS / np.array(image_shape[:2]))
    tops, lefts = (np.linspace(0, 1 - side, _WINDOWS_PER_SIDE) for side in (height, width))
    return np.array([(top, left, top + height, left + width) for top, left in product(tops, lefts)])


def _regress(
    planes: Floats, descriptor: str, boxes: Floats, labels: Indices, groups: Indices
) -> _Learned:
    """Regress the one-hot labels on each window.

    Each window also learns its reliability: how nearly a held-out image's own class led. That
    silences an occluder which the training images of a few classes wear.
    """
    maps, gamma = _describe(planes, descriptor), _GAMMAS[descriptor]
    targets = one_hot(labels, labels.max() + 1, np.float32)
    is_testable, is_stranger = has_classmates(labels, groups), groups[:, None] != groups

    def regress(place: slice) -> tuple[Floats, Floats, Floats]:
        windows = _window(maps, boxes[place.start])
        kernel = gaussian_kernel(windows, windows, gamma)
        ridge = KernelRidge(kernel, _RIDGE, groups)
        coefficients = ridge.solve(targets)
        scores = (targets - ridge.residuals(coefficients)).clip(min=0) + np.float32(_SCORE_FLOOR)
        reliability = np.where(is_testable, scores[targets > 0] / scores.max(axis=1), 1)
        columns = np.column_stack([targets, reliability])
        coefficients = np.column_stack([coefficients, ridge.solve(reliability)])
        kernel *= is_stranger
        return coefficients, _votes(columns - ridge.residuals(coefficients)), _distances(kernel)

    results = map_chunks(regress, len(boxes), 1)
    coefficients, votes, distances = map(np.array, zip(*results, strict=True))
    regressions = WindowRegressions(descriptor, gamma, boxes, maps, coefficients, 1.0)
    return _Learned(regressions, votes.sum(axis=0), distances)


def _weigh_descriptors(votes: Floats, labels: Indices, groups: Indices) -> Floats:
    """The weights that make the held-out labels likeliest; 0 for a descriptor that adds little.

    With one image in each class, held-out votes are all noise, and the weights level that noise.
    """
    spreads = np.array([_spread(each) for each in np.moveaxis(votes, -1, 0)])
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
    is_testable = has_classmates(labels, groups)
    if not is_testable.any():
        return scales
    shares = mixing_weights(votes[is_testable] * scales, labels[is_testable], _MIXING_RIDGE)
    return scales * shares * (shares >= _LEAST_WEIGHT * shares.sum())


def _distances(kernel: Floats) -> Floats:
    """From each row to its nearest training window, in widths of the kernel."""
    return np.sqrt(-np.log(kernel.max(axis=1).clip(1e-9, 1)))


def _signs(excess_distances: Floats, scores: Floats) -> Floats:
    """Two signs of occlusion: a quarter of the windows are strange, and no class stands out."""
    strangest = np.sort(excess_distances, axis=1)[:, -(excess_distances.shape[1] // 4) :]
    return np.column_stack([strangest.mean(axis=1), scores.mean(axis=1) - scores.max(axis=1)])


def _spread(scores: Floats) -> float:
    """The root mean square of the scores about each row's mean."""
    return float(np.sqrt(scores.var(axis=1).mean()))


def _describe(planes: Floats, descriptor: str) -> Floats:
    maps = PART_MAPS[descriptor](planes.reshape(-1, *planes.shape[2:]))
    return maps.reshape(len(planes), -1, *maps.shape[-2:])


def _window(maps: Floats, box: Floats) -> Floats:
    """The cells of each image's maps that lie in the box, as a unit row."""
    sides = np.array(maps.shape[-2:])
    height, width = np.ceil((box[2:] - box[:2]) * sides - 1e-6).astype(int)
    top, left = np.minimum(np.round(box[:2] * sides).astype(int), sides - (height, width))
    return unit_rows(maps[..., top : top + height, left : left + width].reshape(len(maps), -1))


def _votes(fitted: Floats) -> Floats:
    """Positive scores, times the reliability, squared so that many weak ones count for little."""
    return (fitted[..., :-1].clip(min=0) * fitted[..., -1:].clip(0, 1)) ** 2
