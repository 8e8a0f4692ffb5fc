"""The repair of a batch: missing pixels, scattered outliers, dense noise, then occluders."""

from dataclasses import replace
from typing import Self

import numpy as np

from lexatom.repair.appearance import Appearance, Exemplars
from lexatom.repair.filters import Grid, every_channel
from lexatom.repair.noise import MIN_NOISE, denoise, unclipped
from lexatom.repair.occlusion.rectangles import RectangleDetector
from lexatom.repair.occlusion.regions import Reference, RegionDetector, replaced
from lexatom.repair.outliers.detection import find_outliers
from lexatom.repair.outliers.histogram import OutlierHistogram
from lexatom.repair.scale import Batch, Estimate, IntensityScale
from lexatom.repair.screen import Limits, Measures, Screen, are_patchy
from lexatom.runtime.state import derived, stored
from lexatom.types import Floats, Indices, Mask

_ROUNDS = 3  # Searches for neighbours, where the outliers' values do not give them away.
_SURE = 0.99  # A pixel that is trusted more keeps its value exactly.
_MIN_TRUST = 0.1  # A sample that is trusted less is something new, not something corrupted.
_BEYOND = 0.02  # The share of pixels beyond white in an over-exposed sample.
_NOISY_SHARE = 0.8  # Of the limit of roughness. A smoother sample is wrong in a few places only.
_TRIED_EXEMPLARS = 32


@stored
class Repairer:
    """All that repair learned. Each model of appearance is built when a sample first needs it."""

    grid: Grid
    scale: IntensityScale
    histogram: OutlierHistogram
    screen: Screen
    limits: Limits
    hashes: Indices
    samples: Floats  #: repaired training samples, as float16 pixels
    filled: Mask | None  #: their pixels that were missing or hidden
    occluded: Floats | None  #: the same samples with their occluders, if there were any
    detector: RectangleDetector | RegionDetector | None

    def abridged(self) -> Self:
        """A copy with few exemplars, which is quick to try out."""
        parts = {name: getattr(self, name) for name in ("hashes", "samples", "filled", "occluded")}
        parts = {name: part for name, part in parts.items() if part is not None}
        if len(set(map(len, parts.values()))) > 1:
            raise ValueError("its exemplars for repair differ in number")
        return replace(self, **{name: part[:_TRIED_EXEMPLARS] for name, part in parts.items()})

    def suspects(self, X: Floats) -> tuple[Mask, Floats]:
        """The raw rows that `repair` might change, and the gains by which to divide them first."""
        gains, white = self.scale.units(X), self.scale.white()
        is_searched = (gains == 1) | (self.occluded is not None)
        X = X / gains[:, None] if (gains != 1).any() else X
        linear = self.scale.linear(X)
        is_suspect = ~self._is_smooth(linear)
        # Over-exposure roughens a sample too, but only as it brightens it.
        excess = np.ones(len(X), np.float32)
        if self.limits.brightness < np.inf and is_suspect.any():  # A table has no brightness.
            excess[is_suspect] = self.scale.brightness(linear[is_suspect]) / self.limits.brightness
        is_beyond = (linear > 1).mean(axis=1) > _BEYOND  # Fewer would be hot pixels.
        excess[is_beyond] = np.fmax(excess, X.max(axis=1) / white)[is_beyond]
        if len(rows := np.flatnonzero(excess > 1)):
            dimmed = self.scale.linear(X[rows] / excess[rows, None])
            is_smooth = self._is_smooth(dimmed)
            rows = rows[is_smooth]
            gains[rows] *= excess[rows]
            linear[rows], is_suspect[rows] = dimmed[is_smooth], False
        is_searched &= linear.min(axis=1) < self.limits.black
        is_searched &= linear.max(axis=1) > self.limits.white
        if isinstance(self.detector, RectangleDetector):
            is_suspect[:] = True
        elif self.detector:
            is_occluded = is_searched & ~is_suspect
            for gain in (1, 2, 4):  # A dim sample must seem occluded at each exposure that fits.
                if (rows := is_occluded & ((gain == 1) | (gain * X.max(1) <= white))).any():
                    batch = self.scale.read(X[rows] * gain / np.maximum(excess[rows, None], 1))
                    given = batch.pixels, batch.hashes, self._reference
                    is_occluded[rows] = self.detector.suspects(*given)
            is_suspect |= is_occluded
        return is_suspect & ~self.scale.are_flat(X), gains

    def _is_smooth(self, linear: Floats) -> Mask:
        measures = self.screen.measure(linear)
        limit = min(self.limits.noise_roughness, self.limits.outlier_roughness)
        return (measures.roughness <= limit) & ~self._is_rough(measures)  # NaN is never smooth.

    def repair(self, batch: Batch) -> tuple[Estimate, Mask]:
        """The repair, and which pixels it changed."""
        estimate = Estimate(batch.pixels.copy(), batch.known.astype(np.float32))
        if (rows := ~batch.known.all(axis=1)).any():
            given = batch.pixels[rows], estimate.trust[rows], batch.hashes[rows]
            estimate.pixels[rows] = self.appearance.fill(*given)
        measures = self._measure(estimate)
        if (rows := measures.roughness > self.limits.outlier_roughness).any():
            self._drop_outliers(batch, estimate, rows, new_kinds=False)
            measures = self._measure(estimate)
        is_rough = self._is_rough(measures)
        is_done = self._drop_rough_occluders(batch, estimate, is_rough)
        if (rows := is_rough & ~is_done).any():
            self._drop_outliers(batch, estimate, rows, new_kinds=True)
            measures = self._measure(estimate)
        is_noisy = measures.roughness > self.limits.noise_roughness
        least = max(_NOISY_SHARE * self.limits.roughness, MIN_NOISE)
        rows = self._is_rough(measures) & (measures.roughness > least) & ~is_done
        if self.grid and not self.detector and rows.any():  # An occluder may have made them rough.
            rows &= ~are_patchy(self.scale.expand(estimate.pixels), self.grid)
        is_noisy |= rows
        if is_noisy.any():
            self._drop_noise(batch, estimate, is_noisy, measures.roughness)
        if self.detector and (rows := ~is_done).any():
            self._drop_occluders(batch, estimate, rows)
        return estimate, (estimate.trust < 1) | is_noisy[:, None]

    def _measure(self, estimate: Estimate) -> Measures:
        return self.screen.measure(self.scale.expand(estimate.pixels))

    def _is_rough(self, measures: Measures) -> Mask:
        roughness, relative = measures
        return (roughness > self.limits.roughness) | (relative > self.limits.relative_roughness)

    def _drop_outliers(
        self, batch: Batch, estimate: Estimate, rows: Mask, *, new_kinds: bool
    ) -> None:
        part, model = batch.take(rows), self._appearance_as_seen
        # Stuck values give themselves away, and more rounds would only entrench mistakes.
        rounds = _ROUNDS if new_kinds or self.histogram.even else 1
        first = self.histogram.first_trust(part)
        _, trust = find_outliers(part, first, model, self.scale, self.histogram, rounds, new_kinds)
        is_new = trust.sum(axis=1) < _MIN_TRUST * part.known.sum(axis=1)
        trust = np.where((trust > _SURE) | is_new[:, None], part.known, trust)
        estimate.pixels[rows] = model.fill(part.pixels, trust, part.hashes)
        estimate.trust[rows] = trust

    def _drop_noise(self, batch: Batch, estimate: Estimate, rows: Mask, roughness: Floats) -> None:
        given = self.scale.expand(estimate.pixels[rows]), estimate.trust[rows]
        deviations = unclipped(roughness[rows], *given)
        clean = denoise(*given, batch.hashes[rows], deviations, self._linear_appearance)
        estimate.pixels[rows] = self.scale.compress(clean)

    def _drop_rough_occluders(self, batch: Batch, estimate: Estimate, is_rough: Mask) -> Mask:
        """An occluder may be what makes a sample rough. Returns the samples where it was."""
        if self.grid is None or not (is_rough.any() and self.detector and self.occluded is None):
            return np.zeros_like(is_rough)
        rows = is_rough & are_patchy(self.scale.expand(estimate.pixels), self.grid)
        return self._drop_occluders(batch, estimate, rows) if rows.any() else rows

    def _drop_occluders(self, batch: Batch, estimate: Estimate, rows: Mask) -> Mask:
        """Returns the samples in which one was found."""
        assert self.grid is not None
        assert self.detector is not None
        hidden, given = np.zeros_like(estimate.trust), (estimate.pixels[rows], batch.hashes[rows])
        if isinstance(self.detector, RectangleDetector):
            found = self.detector.find(*given, self.exemplars, self.grid).astype(np.float32)
        else:
            found = self.detector.find(*given, self._reference)
        hidden[rows] = every_channel(found, hidden.shape[1])
        estimate.trust[:] *= 1 - hidden
        if (rows := hidden.max(axis=1) > 0).any():
            trust = batch.known[rows] * (1 - replaced(hidden[rows]))
            part = estimate.pixels[rows], trust, batch.hashes[rows]
            if isinstance(self.detector, RectangleDetector):
                estimate.pixels[rows] = self.appearance.fill(*part)
            else:
                estimate.pixels[rows] = self._reference.fill(*part, self.appearance)
        return rows

    @derived
    def exemplars(self) -> Exemplars:
        return Exemplars(self.grid, self.samples, self.hashes, self.filled)

    @derived
    def appearance(self) -> Appearance:
        return Appearance(self.exemplars)

    @derived
    def _appearance_as_seen(self) -> Appearance:
        """Occluders and all, or their pixels would be taken for scattered outliers."""
        if self.occluded is None:
            return self.appearance
        return Appearance(Exemplars(self.grid, self.occluded, self.hashes))

    @derived
    def _linear_appearance(self) -> Appearance:
        pixels = self.samples if self.occluded is None else self.occluded
        linear = self.scale.expand(pixels.astype(np.float32))
        return Appearance(Exemplars(self.grid, linear, self.hashes))

    @derived
    def _reference(self) -> Reference:
        assert self.grid is not None
        return Reference(self.samples, self.hashes, self.grid)
