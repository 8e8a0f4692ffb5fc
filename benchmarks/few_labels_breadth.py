"""DLDL on 21 data sets of many kinds: beside simple peers, and with each of its parts left out.

python benchmarks/few_labels_breadth.py [FOLDER] [--seeds 0 1] [--rows N] [--only TEXT]

Each data set is a file ``NAME.npz`` with arrays X and y, anywhere under the folder. The score is
the mean of accuracy and macro-F1 on the unlabelled rows, in percent.
"""

from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import make_parser
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import normalize, scale

from lexatom import DLDL
from lexatom.models.dldl import ensemble, label_block, pool, space
from lexatom.models.sampling import rank_in_class
from lexatom.types import Floats, Indices

#: "even": 5 labels a class. "random": at least 100 drawn blindly, and one of each class.
#: "dominant": as "even", with 85% of the rows in one class. "bursts": 500 rows, 8 near copies each.
DATA = {
    "embeddings": {
        "ucm_dinov2s": "even",
        "rsscn7_dinov2s": "even dominant bursts",
        "pets_clip": "even random",
        "dtd_clip": "even",
        "caltech101_clip": "even",
        "neu_steel": "even dominant",
        "trashnet": "even random",
        "elpv_cells": "random dominant",
        "banking77": "even random",
        "ag_news": "even dominant bursts",
        "tweet_emotion": "even random",
    },
    "signals": {
        "indian_pines": "even random",
        "strawberry_mir": "even",
        "pbmc_cells": "even",
        "usps": "dominant",
    },
    "tables": {
        "wisdm_har": "even random",
        "satimage": "even random",
        "letter": "even",
        "shuttle": "even",
        "page_blocks": "even random",
        "spambase": "even random",
    },
}


def draw(
    path: Path, labelling: str, seed: int, n_rows: int | None
) -> tuple[Floats, Indices, Indices]:
    """Samples, their given labels, and their true ones."""
    rng = np.random.default_rng(seed)
    with np.load(path) as arrays:
        order = rng.permutation(len(arrays["y"]))
        if labelling != "dominant":
            order = order[: 500 if labelling == "bursts" else n_rows]
        X, truth = arrays["X"][order].reshape(len(order), -1), arrays["y"][order].astype(int)
    truth = np.unique(truth, return_inverse=True)[1]
    X, sizes = X.astype(np.float32), np.bincount(truth)
    if labelling == "dominant":
        n_rare = max(12, round(sizes.max() * 15 / 85 / (len(sizes) - 1)))
        is_kept = (truth == sizes.argmax()) | (rank_in_class(truth) < n_rare)
        X, truth = X[is_kept], truth[is_kept]
    ranks, sizes = rank_in_class(truth), np.bincount(truth)
    is_given = ranks < np.clip(sizes // 3, 1, 5)[truth]
    if labelling == "random":
        is_given = ranks == 0
        is_given[np.flatnonzero(~is_given)[: max(100, 5 * len(sizes)) - len(sizes)]] = True
    given = np.where(is_given, truth, -1)
    if labelling == "bursts":
        X = np.vstack([X * rng.normal(1, 0.05, X.shape).astype(np.float32) for _ in range(8)])
        truth, given = np.tile(truth, 8), np.pad(given, (0, 7 * len(given)), constant_values=-1)
    return X, given, truth


def methods(X: Floats, given: Indices, truth: Indices) -> Iterator[tuple[str, Indices]]:
    """Names, each with a label for every row."""
    model, is_given = DLDL(random_state=0).fit(X, given), given >= 0
    full = model.transduction_
    yield "DLDL", full
    for name, rows, peer in (
        ("logistic regression", scale(X.astype(float)), LogisticRegression(max_iter=200)),
        ("on unit rows", normalize(X - X.mean(axis=0)), LogisticRegression(C=30)),
        ("extra trees", X, ExtraTreesClassifier(random_state=0)),
    ):
        yield name, peer.fit(rows[is_given], given[is_given]).predict(rows)

    def only(*names: str) -> Indices:
        priors = {
            kind: {n: w if n in ("propagation", *names) else 1e-100 for n, w in weights.items()}
            for kind, weights in ensemble._PRIORS.items()
        }
        with patch.object(ensemble, "_PRIORS", priors):
            return model.refit(given).transduction_

    yield "no dynamic labels", only("linear", "forest")
    yield "no other learners", only("dynamic")
    with patch.object(label_block, "_METRIC_STRENGTH", 0):
        yield "no learned metric", model.refit(given).transduction_
    for name, prior in (("even shares", "uniform"), ("true shares", np.bincount(truth))):
        yield name, model.set_params(class_prior=prior).refit(given).transduction_
    yield "no dictionary", DLDL(1, code_weight=0, max_iter=1).fit(X, given).transduction_
    with patch.object(pool, "neighbour_rows", lambda space, _: space.rows):
        yield "plain neighbours", DLDL(random_state=0).fit(X, given).transduction_
    if "scale" in model.chain_.conditioning:
        with patch.object(space, "is_table", return_value=False):
            full = DLDL(random_state=0).fit(X, given).transduction_
    yield "tables as signals", full


def measure(path: Path, labelling: str, seed: int, n_rows: int | None) -> dict[str, float]:
    X, given, truth = draw(path, labelling, seed, n_rows)
    wanted = truth[given < 0]
    return {
        name: 50 * accuracy_score(wanted, found[given < 0])
        + 50 * f1_score(wanted, found[given < 0], average="macro")
        for name, found in methods(X, given, truth)
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--rows", type=int, help="most rows that are drawn from a data set")
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments, results = parser.parse_args(), {}
    for kind, sets in DATA.items():
        for name, labellings in sets.items():
            for labelling in (each for each in labellings.split() if arguments.only in name + each):
                path = next(arguments.folder.rglob(f"{name}.npz"))
                runs = [measure(path, labelling, seed, arguments.rows) for seed in arguments.seeds]
                results[kind, name, labelling] = row = pd.DataFrame(runs).mean()
                print(name, labelling, *row.round(1), flush=True)
    table = pd.DataFrame(results).T
    means = [table.groupby(level=level).mean() for level in (0, 2)]
    print(pd.concat([*means, table.mean().to_frame("all").T]).T.round(1).to_string())


if __name__ == "__main__":
    main()
