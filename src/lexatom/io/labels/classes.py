"""From the labels of several sources to one for each sample: marks for no label, and slips."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from lexatom.io.dataset import Texts
from lexatom.io.evidence import only_if, refuse, settle
from lexatom.io.labels.text import common_spellings, loosely, respell, similar_names
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions

NO_LABEL_MARKS = {"?", "unlabelled", "unlabeled"}
_NOT_A_NUMBER = ("nan", "NaN")  # As NumPy and MATLAB write it. Nan is a name.
_LOOK_MISSING = {"na", "n/a", "#n/a", "nan", "none", "null", "-"}
# With -1 in such a share of the rows, few have labels. An array of integers has no other mark.
_UNLABELLED_SHARE = {"table": 0.8, "array": 0.5, "folders": 1}
_MAX_NUMBERED_CLASSES = 20

log = logging.getLogger(__name__)


class Source(NamedTuple):
    """A label for each sample as it was written, or ""."""

    name: str
    labels: Texts
    #: "table", "array" or "folders".
    kind: str
    #: The classes of the model that wrote the file, if one did.
    model_classes: Collection[str] = ()
    #: How often each label occurs, if the reader has counted them.
    counts: Counter[str] | None = None


def merge_labels(
    sources: Sequence[Source], options: ReadOptions, classes: Collection[str] | None = None
) -> Texts:
    """A later source wins over an earlier one, but a blank removes nothing.

    `classes` are those of a model that the labels are only compared with.
    """
    merged, known, problems = sources[0].labels, Counter[str](), []
    counts = [
        s.counts or Counter(s.labels.tolist() if s.labels.strides != (0,) else ()) for s in sources
    ]
    marks = _marks(sources, counts, options, classes)
    for number, (source, typed) in enumerate(zip(sources, counts, strict=True)):
        if not known:
            known.update(source.model_classes)
        spelling = common_spellings(typed)
        spelled = respell(np.array(list(spelling.values()), str), classes or known).tolist()
        spelling = {
            old: new * (old not in marks) for old, new in zip(spelling, spelled, strict=True)
        }
        found = Counter[str]()
        for old, new in spelling.items():
            found[new] += typed[old]
        del found[""]
        _say_spellings(source, spelling, typed)
        if classes is None and source.kind != "folders":
            problems += _continuous(source, found, options) or _slips(source, found, known, options)
        labels = source.labels
        if any(old != new for old, new in spelling.items()):
            olds, news = (
                np.array(names, str) for names in zip(*sorted(spelling.items()), strict=True)
            )
            labels = news[olds.searchsorted(labels)]
        if number:
            n_changed = np.sum((labels != "") & (merged != "") & (labels != merged))
            changes = f", of which {n_changed:,} replace earlier ones" if n_changed else ""
            log.info("%s: %s labels%s.", source.name, f"{found.total():,}", changes)
            if known and (new_classes := [repr(name) for name in found if name not in known]):
                log.info("%s: a new class: %s.", source.name, listing(new_classes))
        merged = np.where(labels != "", labels, merged) if number else labels
        known += found
    refuse(problems)
    return merged


def _marks(
    sources: Sequence[Source],
    counts: list[Counter[str]],
    options: ReadOptions,
    classes: Collection[str] | None,
) -> set[str]:
    """The labels that mean "no label"."""
    wanted, unwanted = (
        {*map(loosely, names or ())} for names in (options.is_class, options.no_label)
    )
    keys = {label: loosely(label) for count in counts for label in count}
    marks = {
        label for label, key in keys.items() if key in NO_LABEL_MARKS or label in _NOT_A_NUMBER
    }
    others = {key.lstrip("+") for label, key in keys.items() if label not in marks} - {"", "-1"}
    for source, count in zip(sources, counts, strict=True):
        if not (minus_ones := [label for label in count if keys[label] == "-1"]):
            continue
        share = sum(count[label] for label in minus_ones) / count.total()
        is_scale = any(re.fullmatch(r"-\d+", key) for key in others)
        is_mark = settle(
            f"what -1 is in {source.name}",
            "--is-class -1 or --no-label -1",
            only_if("-1" in wanted | unwanted, "-1" in unwanted),
            only_if(classes is not None, "-1" not in map(loosely, classes or ())),
            only_if(is_scale or others in ({"0"}, {"1"}), False),
            only_if(others != {"0", "1"} or share > _UNLABELLED_SHARE[source.kind], True),
            {"a class beside 0 and 1": False, "or a mark for no label": True},
        )
        marks.update(minus_ones if is_mark else ())
    marks = {label for label in marks if keys[label] not in wanted}
    return marks | {label for label, key in keys.items() if key in unwanted}


def _say_spellings(source: Source, spelling: dict[str, str], counts: Counter[str]) -> None:
    for mark in (old for old, new in spelling.items() if old.strip() and not new):
        log.info("The label %r means no label (%d rows).", mark, counts[mark])
    if merged := [f"{old!r} as {new!r}" for old, new in spelling.items() if new not in ("", old)]:
        log.info("Read the label %s.", listing(merged))
    usual: dict[str, str] = {}
    pairs = {(name, usual.setdefault(loosely(name), name)) for name in spelling.values()}
    if apart := sorted(f"{name!r} and {other!r}" for name, other in pairs if name != other):
        log.warning("These labels are separate classes: %s.", listing(apart, 3))
    if doubtful := [name for name in spelling.values() if name.casefold() in _LOOK_MISSING]:
        log.warning("The label %r is a class. If it means no label, use --no-label.", doubtful[0])


def _continuous(source: Source, counts: Counter[str], options: ReadOptions) -> list[str]:
    """Refuse measurements: many numbers that have fractions, or that are scattered and rare."""
    if len(counts) < 5 or counts.keys() & {*(options.is_class or ())}:
        return []
    try:
        values = np.array(
            [float(re.sub(r"[$€£%\s]|,(?=.*\.)", "", name).replace(",", ".")) for name in counts]
        )
    except ValueError:
        return []
    lone_share = sum(count == 1 for count in counts.values()) / len(counts)
    is_many = len(counts) > _MAX_NUMBERED_CLASSES
    if (values % 1).any():
        is_continuous = is_many or (
            lone_share > 0.8 and (len(counts) > 7 or (values.round(1) != values).any())
        )
    else:  # One label for each of many classes is a use too, but it leaves most rows without one.
        is_scattered = np.ptp(values) > 1.25 * len(values) and lone_share > 0.25
        is_continuous = is_many and is_scattered and 2 * counts.total() > len(source.labels)
    first = next(iter(counts))
    return [
        f"{source.name} holds {len(counts):,} different numbers, such as {first}: a continuous "
        "target, for regression. lexatom needs classes, so cut it into ranges or choose another "
        f"--label-column. If these are classes, say so with --is-class {first}."
    ] * bool(is_continuous)


def _slips(
    source: Source, counts: Counter[str], known: Counter[str], options: ReadOptions
) -> list[str]:
    """Refuse a new name that is nearly that of an earlier or a much commoner class."""
    problems = {}
    for name, other in similar_names({*counts, *known}):
        is_rare = counts[other] >= (2 if counts[name] <= 2 else 20) * counts[name]
        is_meant = name in known or loosely(name) in map(loosely, options.is_class or ())
        if not is_meant and (other in known or is_rare):
            problems[name] = (
                f"{source.name} has the label {name!r} ({counts[name]:,} of its rows), which looks "
                f"like a slip for {other!r}. Correct it, or keep it with --is-class {name!r}."
            )
    return list(problems.values())
