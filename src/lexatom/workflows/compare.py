"""Comparisons of methods: the trials that the options ask for, and their results."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lexatom import catalogue
from lexatom.experiments import BASELINES
from lexatom.experiments.contenders import Contender, baseline, method
from lexatom.experiments.protocols import Corpus, HeldOut, Protocol
from lexatom.experiments.runner import Runner
from lexatom.experiments.store import OutcomeStore
from lexatom.experiments.studies import Panel, Point, cross, study
from lexatom.io.dataset import Recipe
from lexatom.io.options import ReadOptions
from lexatom.io.output import write_unsealed
from lexatom.io.readers import read_dataset
from lexatom.repair.corruptions import KINDS
from lexatom.report.comparison_table import format_charts
from lexatom.runtime.installation import cache_folder
from lexatom.solvers.checks import require_finite
from lexatom.workflows.answers import with_answers
from lexatom.workflows.estimators import configure
from lexatom.workflows.features import choose_features
from lexatom.workflows.options import (
    DEFAULT_METHODS,
    CompareOptions,
    MethodOptions,
    StudyOptions,
    items,
)

log = logging.getLogger(__name__)


def plan_comparison(data: Path, options: CompareOptions, reading: ReadOptions) -> list[Panel]:
    """Read the data, once the options are known to be sound."""
    if not 0 < options.test_share < 1:
        raise ValueError(f"--test-share must be between 0 and 1, not {options.test_share}.")
    contenders = _contenders(options)
    counts, corruptions = _label_counts(options), _corruptions(options)
    corpus = _read_corpus(data, reading, needs_images=bool(corruptions))

    def points(x: str | float, count: int | None, kind: str = "", level: float = 0) -> list[Point]:
        protocol = Protocol(HeldOut(options.test_share, count), (kind, level) if level else None)
        return cross(contenders, x, protocol)

    if corruptions:
        return [
            Panel(
                f"{corpus.name}, {kind}" + (f", {count} labelled per class" if count else ""),
                corpus,
                "level of corruption",
                [point for level in levels for point in points(level, count, kind, level)],
            )
            for kind, levels in corruptions.items()
            for count in counts or (None,)
        ]
    if counts:
        swept = [point for count in counts for point in points(count, count)]
        return [Panel(corpus.name, corpus, "labels per class", swept)]
    return [Panel(corpus.name, corpus, "", points("", None))]


def run_study(
    panels: Sequence[Panel], splits: int, budget: int, output: Path | None, options: StudyOptions
) -> str:
    """Run the trials and write the files that were asked for. The result is the text to show."""
    store = OutcomeStore(cache_folder() / "trials")
    runner = Runner(store, options.jobs, options.scheduler, options.fresh)
    charts = study(panels, range(options.seed, options.seed + splits), budget, runner)
    if not any(score.values for chart in charts for score in chart.scores):
        raise ValueError("Every method failed.")
    tables = format_charts(charts, str(options.style(output)))
    if output:
        write_unsealed(output, tables.encode())
        log.info("Wrote the results to %s.", output)
    if options.plot:
        from lexatom.report.comparison_plot import plot_charts

        plot_charts(charts, options.plot)
        log.info("Drew the results in %s.", options.plot)
    return format_charts(charts, "text") if output else tables


def _read_corpus(data: Path, reading: ReadOptions, *, needs_images: bool) -> Corpus:
    dataset = with_answers(read_dataset(data, reading), data, reading)
    if not (dataset.labels != "").any():
        raise ValueError(f"No sample has a label to compare with. {dataset.label_hint}")
    if dataset.first_gap:
        raise ValueError(f"{dataset.first_gap} has no value, and a comparison needs them all.")
    if needs_images and dataset.recipe.image_shape is None:
        raise ValueError(
            "--corrupt works on pixels. Give --features pixels for a folder of images, "
            "or --image-shape if each row is an image."
        )
    dataset = dataset if needs_images else choose_features(dataset)
    rows, readable, _ = dataset.read()
    shape, groups = dataset.recipe.image_shape, dataset.groups
    corpus = Corpus.of(data.resolve().name, rows, dataset.labels[readable], image_shape=shape)
    require_finite(corpus.rows, str(data))
    distinct = corpus.without_copies(None if groups is None else groups[readable])
    if n_copies := len(corpus.rows) - len(distinct.rows):
        log.info("%s samples are copies of others, and are left out.", f"{n_copies:,}")
    return distinct


def _contenders(options: CompareOptions) -> dict[str, Contender]:
    methods = _expand(items(options.methods) or [*DEFAULT_METHODS], [*catalogue.METHODS])
    baselines = _expand(items(options.baselines) or ["all"], [*BASELINES])
    contenders = {text: _method(text) for text in methods}
    contenders |= {name: baseline(name) for name in baselines}
    if not contenders:
        raise ValueError("There is nothing to compare: choose some --methods or --baselines.")
    return contenders


def _expand(names: list[str], known: list[str]) -> Iterator[str]:
    for name in names:
        yield from {"all": known, "none": []}.get(name, [name])


def _method(text: str) -> Contender:
    """Such as ``dldl:published:n_atoms=100``. A parameter that is set is not tuned."""
    name, *words = text.split(":")
    settings = [word for word in words if word != "published"]
    options = MethodOptions(published="published" in words, set=settings)
    fixed = [setting.partition("=")[0].strip().replace("-", "_") for setting in settings]
    return method(configure(catalogue.find_method(name), options, Recipe()), fixed)


def _label_counts(options: CompareOptions) -> list[int]:
    texts = items(options.labels_per_class)
    if not all(re.fullmatch(r"[1-9][0-9]*", text) for text in texts):
        raise ValueError(f"--labels-per-class must be like 1,5,20, not {','.join(texts)!r}.")
    return sorted(map(int, texts))


def _corruptions(options: CompareOptions) -> dict[str, list[float]]:
    levels: dict[str, set[float]] = {}
    for text in options.corrupt or ():
        kind, _, rest = text.partition(":")
        shares = items([rest])
        is_valid = all(re.fullmatch(r"0|1|1\.0*|0?\.[0-9]+", share) for share in shares)
        if kind not in KINDS or not shares or not is_valid:
            raise ValueError(
                f"--corrupt must be like block:0.1,0.3, not {text!r}. "
                f"The kinds are {', '.join(KINDS)}, and levels go from 0 to 1."
            )
        levels.setdefault(kind, set()).update(map(float, shares))
    return {kind: sorted(shares) for kind, shares in levels.items()}
