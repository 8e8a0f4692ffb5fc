"""What the page is told, as plain values. page/types.d.ts has their shapes."""

from collections import Counter
from functools import lru_cache
from math import isnan
from typing import Any

import numpy as np

from lexatom.annotate.session import Session, Snapshot
from lexatom.report.thumbnails import has_pictures
from lexatom.trust.estimates import Estimate
from lexatom.trust.review import Review
from lexatom.types import Indices, Mask
from lexatom.workflows.answers import JUNK, REGION, SKIPPED

Json = dict[str, Any]

_MAX_CELLS, _MAX_CELL_LENGTH = 60, 500
_MAX_VALUES = 12  # Of an array without names.
_N_NEIGHBOURS, _N_EVIDENCE, _N_OPINIONS = 8, 4, 5
_MAX_LIKE = 2000
_BOUNDS = ("value", "low", "high")


def state(session: Session) -> Json:
    """All that the frame of the page shows."""
    snapshot = session.snapshot
    found: Json = {
        "name": _text(session.data.resolve().name),
        "file": _text(str(session.file.path)),
        "total": len(session.dataset),
        "hasPictures": has_pictures(session.dataset),
        "failure": session.failure and _text(session.failure),
        "progress": dict(zip(("task", "share"), session.progress, strict=True)),
        "model": None,
    }
    if snapshot is None:
        return found
    review, certificate = snapshot.outcome.review, snapshot.outcome.certificate
    (sizes, answered), n_samples = _class_counts(snapshot), len(review.label)
    classes = [
        {
            "name": name,
            "size": sizes[name],
            "answered": answered[name],
            **_class_estimates(review, name, sizes[name], answered[name]),
        }
        for name in [*session.classes, *[JUNK] * (JUNK in sizes)]
    ]
    found["model"] = {
        "version": snapshot.version,
        "isStale": snapshot.version != session.version,
        "samples": n_samples,
        "answered": sum(answered.values()),
        "classes": classes,
        "flags": {name: int(mask.sum()) for name, mask in _flags(snapshot).items()},
        "accuracy": _estimate(review.accuracy),
        "maxError": session.max_error,
        "bound": certificate.most_wrong / n_samples,
        "checks": certificate.n_checks,
        "isCertified": snapshot.is_certified,
        "answersLeft": snapshot.n_answers_left,
        "lastAction": session.last_action,
    }
    return found


def card(session: Session, snapshot: Snapshot, sample: int) -> Json:
    """One sample. Its answer is as on disk, even if the model has not seen that yet."""
    review, (label, note) = snapshot.outcome.review, session.answer_of(sample)
    guess = str((review.predicted if review.source[sample] == "given" else review.label)[sample])
    has_choice = len(review.classes) > 1 and guess in (*session.classes, JUNK)
    chance = review.probabilities[sample, review.classes == guess].sum()
    return {
        "sample": sample,
        "id": session.collection.ids[sample],
        "label": label or None,
        "note": note,
        "guess": guess if has_choice else None,
        "confidence": float(chance),
        "status": str(review.status[sample]),
        "copyOf": int(review.copy_of[sample]),
        "cells": None if has_pictures(session.dataset) else _cells(session, sample),
    }


def listed(session: Session, snapshot: Snapshot, view: str, key: str) -> Indices:
    """The samples of one list, in the order in which they deserve a look."""
    review, flags = snapshot.outcome.review, _flags(snapshot)
    if view == "like":
        sample, everyone = int(key), np.arange(len(review.label))
        if not 0 <= sample < len(everyone):
            raise ValueError(f"There is no sample {key}.")
        nearest = session.collection.labeller.pool.nearest(sample, everyone, _MAX_LIKE)
        return np.r_[sample, nearest[nearest != sample]]
    if view != "class" and view not in flags:
        raise ValueError(f"There is no list called {view}.")
    is_seen = (review.source == "given") & (snapshot.outcome.notes != REGION)
    order = {
        "class": np.where(is_seen, 3 - np.nan_to_num(review.suspect), review.confidence),
        "suspect": -review.suspect,
        "novel": -review.novelty,
    }.get(view, review.originals)
    samples = np.flatnonzero(review.label == key if view == "class" else flags[view])
    return samples[np.argsort(order[samples], kind="stable")]


def detail(session: Session, snapshot: Snapshot, sample: int) -> Json:
    """A sample with its neighbours, and for its likeliest classes the answers nearest to it."""
    review, pool = snapshot.outcome.review, session.collection.labeller.pool
    is_other = np.arange(len(review.label)) != sample

    def nearest(among: Mask, n: int) -> list[Json]:
        rows = pool.nearest(sample, np.flatnonzero(among & is_other), n)
        return [card(session, snapshot, row) for row in rows.tolist()]

    best = np.argsort(-review.probabilities[sample])[: _N_OPINIONS * (len(review.classes) > 1)]
    names = review.classes[best].tolist()
    is_given = review.source == "given"
    return {
        "card": card(session, snapshot, sample),
        "opinions": [
            {"name": name, "chance": chance}
            for name, chance in zip(names, review.probabilities[sample, best].tolist(), strict=True)
        ],
        "evidence": [
            {"name": name, "cards": nearest(is_given & (review.label == name), _N_EVIDENCE)}
            for name in names[:2]
        ],
        "neighbours": nearest(is_other, _N_NEIGHBOURS),
    }


def map_labels(snapshot: Snapshot) -> Json:
    """For each sample, twice its class's place in `classes`, plus 1 if the label is given."""
    review = snapshot.outcome.review
    classes, places = np.unique(review.label, return_inverse=True)
    return {
        "classes": classes.tolist(),
        "codes": (2 * places + (review.source == "given")).tolist(),
    }


@lru_cache(1)
def _flags(snapshot: Snapshot) -> dict[str, Mask]:
    review = snapshot.outcome.review
    return {
        "suspect": review.status == "suspect",
        "novel": (review.status == "novel") & (len(review.classes) > 0),
        "copies": np.bincount(review.originals)[review.originals] > 1,
        "skipped": snapshot.outcome.notes == SKIPPED,
    }


def _cells(session: Session, sample: int) -> list[tuple[str, str]]:
    dataset, place = session.dataset, int(session.collection.places[sample])
    if dataset.cells is None:
        values = dataset[place : place + 1].samples.read().rows[0, :_MAX_VALUES]
        return [(f"x{column}", f"{value:.4g}") for column, value in enumerate(values.tolist())]
    key, label_column = session.collection.ids[sample], dataset.recipe.label_column
    cells = [
        (name, cell[:_MAX_CELL_LENGTH])
        for name, (cell,) in dataset.cells([place]).items()
        if name != label_column and not (name in dataset.id_columns and cell == key)
    ]
    return cells[:_MAX_CELLS]


@lru_cache(1)
def _class_counts(snapshot: Snapshot) -> tuple[Counter[str], Counter[str]]:
    """Of all the labels, and of the given ones."""
    review = snapshot.outcome.review
    return Counter(review.label.tolist()), Counter(review.label[review.source == "given"].tolist())


def _class_estimates(review: Review, name: str, size: int, n_given: int) -> Json:
    """Precision and recall over all of a class's labels, of which the given ones count as right."""
    precision, recall = review.precision.get(name), review.recall.get(name)
    if precision is None or recall is None or isnan(precision.value + recall.value):
        return {"precision": None, "recall": None}
    n_hits = (size - n_given) * np.array(precision[:3])
    n_members = n_given + n_hits[0] / np.maximum(recall[:3], 1e-9)
    shares = {"precision": (n_given + n_hits) / size, "recall": (n_given + n_hits[0]) / n_members}
    return {key: dict(zip(_BOUNDS, three.tolist(), strict=True)) for key, three in shares.items()}


def _estimate(estimate: Estimate | None) -> Json | None:
    if estimate is None or isnan(estimate.value):
        return None
    return dict(zip(_BOUNDS, estimate[:3], strict=True))


def _text(text: str) -> str:
    """A path's bytes that are not UTF-8 cannot go into JSON."""
    return text.encode(errors="replace").decode()
