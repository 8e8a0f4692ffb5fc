"""From a data set and a seed to the samples that every method trains and is tested on."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lexatom.io.dataset import Dataset, Texts
from lexatom.models.labels import UNLABELLED, encode_labels
from lexatom.models.training_set import check_groups, merge_copies
from lexatom.repair.corruptions import corrupt
from lexatom.solvers.checks import as_floats
from lexatom.types import Indices

#: AR's shots in the first sitting. Those of the second are `AR_SITTING` higher.
AR_SHOTS = {"plain": range(1, 8), "sunglasses": range(8, 11), "scarf": range(11, 14)}
AR_SITTING = 13

_NO_ROWS = np.empty(0, int)


@dataclass(eq=False)
class Corpus:
    """A data set in memory. `labels` index `classes`, or are `UNLABELLED`."""

    name: str
    rows: NDArray[Any] = field(repr=False)
    labels: Indices = field(repr=False)
    classes: Texts = field(repr=False)
    image_shape: tuple[int, ...] | None = None
    #: What a data set's own split goes by: 1 for a USPS test digit, or AR's shot number.
    parts: Indices | None = field(default=None, repr=False)
    #: Rows with the same number stay on one side of every split.
    groups: Indices | None = field(default=None, repr=False)

    @classmethod
    def of(cls, name: str, rows: NDArray[Any], y: NDArray[Any], **details: Any) -> "Corpus":
        """Make a corpus from labels that are numbers, or text that is "" where there is none."""
        given, labels = y != "", np.full(len(y), UNLABELLED)
        classes, labels[given] = encode_labels(y[given], int(given.sum()), partial=False)
        return cls(name, np.ascontiguousarray(rows), labels, classes, **details)

    @classmethod
    def read(cls, name: str, dataset: Dataset) -> "Corpus":
        """Read the samples of a data set that can be read."""
        rows, readable, _ = dataset.read()
        return cls.of(name, rows, dataset.labels[readable], image_shape=dataset.recipe.image_shape)

    def without_copies(self, groups: ArrayLike | None = None) -> "Corpus":
        """One row for each set of copies, with the groups that a user has named."""
        rows, named = as_floats(self.rows), check_groups(groups, len(self.rows))
        merged = merge_copies(rows, self.labels, named, image_shape=self.image_shape)
        kept, are_apart = merged.rows, len(np.unique(merged.groups)) == len(merged.rows)
        parts = None if self.parts is None else self.parts[kept]
        joined = None if are_apart else merged.groups
        return replace(self, rows=self.rows[kept], labels=merged.labels, parts=parts, groups=joined)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of all that a result can depend on."""
        digest = hashlib.sha256(f"{self.rows.dtype} {self.rows.shape} {self.image_shape}".encode())
        digest.update(self.rows.data)
        for column in (self.labels, self.parts, self.groups):
            digest.update((_NO_ROWS if column is None else column).astype("<i8").data)
        return digest.hexdigest()


class Roles(NamedTuple):
    """The rows that train with their label, that train without it, and that are scored."""

    labelled: Indices
    pool: Indices
    tested: Indices


@dataclass(frozen=True)
class HeldOut:
    """A share of each class is tested. Of the rest, all or `n_labelled` keep their label."""

    test_share: float
    n_labelled: int | None = None

    def divide(self, corpus: Corpus, members: Indices) -> Roles:
        """Give a role to the shuffled `members` of one class."""
        n_tested = min(round(self.test_share * len(members)), len(members) - 1)
        labelled, pool = _take(corpus, members[n_tested:], self.n_labelled)
        return Roles(labelled, pool, members[:n_tested])


@dataclass(frozen=True)
class Drawn:
    """`n_labelled` of each class train, and all the rest are tested."""

    n_labelled: int

    def divide(self, corpus: Corpus, members: Indices) -> Roles:
        labelled, tested = _take(corpus, members, self.n_labelled)
        return Roles(labelled, _NO_ROWS, tested)


@dataclass(frozen=True)
class Standard:
    """The data set's own test set; all of its training set, or `n_labelled` of each class."""

    n_labelled: int | None = None

    def divide(self, corpus: Corpus, members: Indices) -> Roles:
        is_test = np.asarray(corpus.parts)[members] == 1
        labelled, _ = _take(corpus, members[~is_test], self.n_labelled)
        return Roles(labelled, _NO_ROWS, members[is_test])


@dataclass(frozen=True)
class Disguised:
    """AR: the first sitting's plain shots, and one of its shots in each of `disguises`, train.

    The second sitting's plain shots and all other shots in these disguises are tested.
    """

    disguises: tuple[str, ...]

    def divide(self, corpus: Corpus, members: Indices) -> Roles:
        shots = np.asarray(corpus.parts)[members]
        plain = members[np.isin(shots, AR_SHOTS["plain"])]
        hidden = [members[np.isin(shots, AR_SHOTS[kind])][:1] for kind in self.disguises]
        labelled = np.concatenate([plain, *hidden])
        in_use = [shot for kind in ("plain", *self.disguises) for shot in AR_SHOTS[kind]]
        used = members[np.isin((shots - 1) % AR_SITTING + 1, in_use)]
        return Roles(labelled, _NO_ROWS, np.setdiff1d(used, labelled))


class Split(NamedTuple):
    """Training samples, `UNLABELLED` where they are in the pool, and test samples."""

    X_train: NDArray[Any]
    y_train: Indices
    X_test: NDArray[Any]
    y_test: Indices


@dataclass(frozen=True)
class Protocol:
    """How a split is made. Training and test images are corrupted alike."""

    division: HeldOut | Drawn | Standard | Disguised
    #: The kind and level, as `corrupt` takes them.
    corruption: tuple[str, float] | None = None
    #: Use only the first classes.
    n_classes: int | None = None
    max_tested: int | None = None

    def roles(self, corpus: Corpus, seed: int) -> Roles:
        """The role of each row. It does not depend on the corruption."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(corpus.labels))
        if corpus.groups is not None:  # Every class then takes the groups in the same order.
            order = order[
                np.argsort(rng.permutation(len(order))[corpus.groups[order]], kind="stable")
            ]
        order = order[np.argsort(corpus.labels[order], kind="stable")]
        starts = np.searchsorted(corpus.labels[order], np.arange(len(corpus.classes)))
        blank, *classes = np.split(order, starts)
        divided = [self.division.divide(corpus, members) for members in classes[: self.n_classes]]
        labelled, pool, tested = map(np.concatenate, zip(*divided, strict=True))
        if corpus.groups is not None:
            groups = corpus.groups
            tested = tested[~np.isin(groups[tested], groups[np.r_[labelled, pool]])]
            blank = blank[~np.isin(groups[blank], groups[tested])]
        if not len(tested):
            raise ValueError(f"{corpus.name} has too few labelled samples to leave any to test on.")
        return Roles(labelled, np.r_[pool, blank], rng.permutation(tested)[: self.max_tested])

    def draw(self, corpus: Corpus, seed: int) -> Split:
        """The samples themselves, in random order."""
        labelled, pool, tested = self.roles(corpus, seed)
        train = _shuffled(labelled, pool, seed)
        rows = corpus.rows[np.r_[train, tested]]
        if self.corruption:
            images = rows.reshape(-1, *corpus.image_shape or ())
            rows = corrupt(images, *self.corruption, random_state=seed).reshape(rows.shape)
        given = np.where(np.isin(train, labelled), corpus.labels[train], UNLABELLED)
        return Split(rows[: len(train)], given, rows[len(train) :], corpus.labels[tested])

    def training_groups(self, corpus: Corpus, seed: int) -> Indices | None:
        """The group of each training sample of `draw`, if the corpus has groups."""
        if corpus.groups is None:
            return None
        return corpus.groups[_shuffled(*self.roles(corpus, seed)[:2], seed)]


def _shuffled(labelled: Indices, pool: Indices, seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(np.r_[labelled, pool])


def _take(corpus: Corpus, members: Indices, n_wanted: int | None) -> tuple[Indices, Indices]:
    """The first `n_wanted` members of a class, or all of them; and the rest."""
    if n_wanted is None:
        return members, _NO_ROWS
    if len(members) < n_wanted:
        which = f"Class {corpus.classes[corpus.labels[members[0]]]}" if len(members) else "A class"
        raise ValueError(
            f"{which} of {corpus.name} has {len(members)} samples to train on, "
            f"and {n_wanted} per class are asked for."
        )
    return members[:n_wanted], members[n_wanted:]
