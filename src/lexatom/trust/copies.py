"""Copies among the samples that are reviewed, and between those and the training samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexatom.graphs.copies import find_copies, first_equal, join_sets
from lexatom.models.base import Model
from lexatom.models.labels import UNLABELLED
from lexatom.models.record import NOT_FOUND
from lexatom.solvers.checks import as_floats
from lexatom.trust.access import comparable_rows, recognise
from lexatom.types import Indices, Mask


def firsts_of_kind(originals: Indices, kinds: NDArray[Any]) -> Indices:
    """For each row, the first of its copies that is of the same kind."""
    return first_equal(originals * len(originals) + first_equal(kinds))


def once(originals: Indices, kinds: NDArray[Any]) -> Mask:
    """Mark one row for each set of copies, and for each kind, such as a label, within it."""
    return firsts_of_kind(originals, kinds) == np.arange(len(originals))


def copies_and_groups(
    model: Model, samples: NDArray[Any], given: Indices, places: Indices, named: Indices | None
) -> tuple[Indices, Indices]:
    """For each row, the first of its copies and the first of its group."""
    record, (originals, groups) = model.record_, np.empty((2, len(samples)), np.intp)
    known, new = np.flatnonzero(places != NOT_FOUND), np.flatnonzero(places == NOT_FOUND)
    # Copies whose labels disagree are separate training samples; exact ones have one checksum.
    originals[known] = known[first_equal(record.fingerprints[record.rows[places[known]]])]
    groups[known] = known[first_equal(record.groups[places[known]])]
    if len(new):
        rows, labels = as_floats(samples[new] if len(known) else samples), given[new]
        shape = vars(model).get("image_shape")
        among = None if named is None else first_equal(named[new])
        copies = find_copies(rows, labels if labels.max() >= 0 else None, among, image_shape=shape)
        originals[new], groups[new] = new[copies.originals], new[copies.sequences]
    return originals, groups if named is None else join_sets(groups, named)


def are_taught(model: Model, samples: NDArray[Any]) -> Mask:
    """Mark the labelled training samples, and the copies and variants of those that are kept."""
    record, places = model.record_, recognise(model, samples)
    is_taught = (places != NOT_FOUND) & (record.labels[places] != UNLABELLED)
    if not len(new := np.flatnonzero(places == NOT_FOUND)):
        return is_taught
    if record.raw is not None and len(record.raw.places) >= len(record.examples):
        kept, rows = record.raw.places, [record.raw.values, samples[new]]
    else:
        kept, rows = record.examples, [record.example_rows, comparable_rows(model, samples[new])]
    labels = np.r_[record.labels[kept], np.full(len(new), UNLABELLED)]
    sets = find_copies(as_floats(np.vstack(rows)), labels).sequences
    is_taught[new] = np.isin(sets[len(kept) :], sets[labels != UNLABELLED])
    return is_taught
