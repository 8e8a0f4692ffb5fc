"""The seconds that each command takes on data of each shape, beside `plain_script.py`.

python benchmarks/commands.py [TEXT ...]

Texts choose the data whose name contains one of them; "other" is the commands that run only once.
With OMP_NUM_THREADS=1, processor time is measured on one thread; otherwise, the time that passes.
"""

import io
import os
import subprocess
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from inputs import classes
from PIL import Image
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_digits

LEXATOM, SCRIPT = ["-m", "lexatom"], [str(Path(__file__).resolve().with_name("plain_script.py"))]
ON_ONE_THREAD = os.environ.get("OMP_NUM_THREADS") == "1"
LABELS_PER_CLASS = 3
COLUMNS = "fit", "predict", "evaluate", "label", "suggest", "export", "annotate"


def table(n_rows):
    X, y = classes(2 * n_rows, 12, 4)
    rng, frame = np.random.default_rng(0), pd.DataFrame(X.astype(float).round(3)).add_prefix("x")
    for j in range(4):
        kinds = y * (rng.random(len(y)) < 0.3) + rng.integers(3, size=len(y))
        frame[f"kind{j}"] = np.array(list("abcdef"))[kinds]
    return frame.rename(index="s{}".format).rename_axis("id"), y


def vectors(n_rows, n_features, n_classes):
    return classes(2 * n_rows, n_features, n_classes)


def word_counts(n_rows):
    rng, y = np.random.default_rng(0), np.arange(2 * n_rows) % 10
    words = rng.zipf(1.2, (len(y), 80)) + 997 * y[:, None] * (rng.random((len(y), 80)) < 0.2)
    places = np.arange(words.size) // 80, words.ravel() % 40_000
    return sparse.csr_array((np.ones(words.size), np.array(places, np.int32))), y


def images():
    digits = load_digits()
    small = (15 * digits.images).astype(np.uint8)
    return [Image.fromarray(pixels).resize((32, 32)) for pixels in small], digits.target


DATA = {
    "Table, 600 x 16": partial(table, 600),
    "Table, 50,000 x 16": partial(table, 50_000),
    "Vectors, 10,000 x 384": partial(vectors, 10_000, 384, 20),
    "300 classes, 3,000 x 128": partial(vectors, 3000, 128, 300),
    "Wide, 400 x 20,000": partial(vectors, 400, 20_000, 4),
    "Sparse, 4,000 x 40,000": partial(word_counts, 4000),
    "898 images, 32 x 32": images,
}


def write(name, X, y):
    """Save samples in the usual form for their kind. Return the arguments that name them."""
    if isinstance(X, pd.DataFrame):
        X.assign(label=np.where(y < 0, "", y.astype(str))).to_csv(path := f"{name}.csv")
    elif isinstance(X, np.ndarray):
        np.savez(path := f"{name}.npz", X=X, y=y)
    elif sparse.issparse(X):
        dump_svmlight_file(X, y, path := f"{name}.svm")
    else:
        for row, (image, label) in enumerate(zip(X, y, strict=True)):
            folder = Path(name, "unlabelled" if label < 0 else str(label))
            folder.mkdir(parents=True, exist_ok=True)
            image.save(folder / f"{row:04}.png")
        return [name, "--features", "pixels"]
    return [path]


def run(*arguments):
    """The seconds until a command ends or gives its address, and what it prints."""
    clock = (lambda: sum(os.times()[2:4])) if ON_ONE_THREAD else time.perf_counter
    start, notes, command = clock(), "", [sys.executable, *arguments]
    with (
        Path("printed").open("wb") as printed,
        subprocess.Popen(command, stdout=printed, stderr=subprocess.PIPE, text=True) as process,
    ):
        for line in process.stderr:
            notes += line
            if line.startswith("Open http"):
                process.kill()
    if process.returncode > 0:
        raise SystemExit(notes)
    return clock() - start, Path("printed").read_text()


def accuracy(printed, truth):
    found = pd.read_csv(io.StringIO(printed))
    if str(found.iloc[0, 0]).endswith(".png"):
        found = found.sort_values("id", key=lambda ids: ids.str[-8:])
    elif files := sorted(Path(truth.name).glob("*/*.png")):
        truth = truth[[int(file.stem) for file in files]]
    return f"{np.mean(found['label'].to_numpy() == truth.to_numpy()):.0%}"


def measure(X, y):
    """The cells of a row. The first half of the samples trains, and the second is new."""
    n = len(y) // 2
    is_given = pd.Series(y[:n]).groupby(y[:n]).cumcount() < LABELS_PER_CLASS
    every, new = write("every", X[:n], y[:n]), write("new", X[n:], y[n:])[:1]
    few = write("few", X[:n], np.where(is_given, y[:n], -1))
    jobs = {
        "fit": ([*every, "-o", "model"], every),
        "predict": (["model", *new], new),
        "evaluate": (["model", *new], None),
        "label": (few, few),
        "suggest": (few, few),
        "export": ([*few, "-o", "exported"], None),
        "annotate": ([*few, "--no-browser"], None),
    }
    truths = {"predict": pd.Series(y[n:], name="new"), "label": pd.Series(y[:n], name="few")}
    times, scores = [], []
    for command in COLUMNS:
        arguments, data = jobs[command]
        runs = [run(*LEXATOM, command, *arguments)]
        runs += [run(*SCRIPT, command, data[0])] if data else []
        times.append(_pair([f"{seconds:.1f}" for seconds, _ in runs]))
        if command in truths:
            scores.append(_pair([accuracy(printed, truths[command]) for _, printed in runs]))
    return [*times, *scores]


def _pair(texts):
    return "{} ({})".format(*texts) if len(texts) > 1 else texts[0]


def others():
    folder, rows = write("images", *images()), write("table", *table(300))
    return {
        "`demo`": ["demo"],
        "`compare`, table of 600 x 16": ["compare", *rows],
        "`label --report`, the same": ["label", *rows, "--report", "report.html"],
        "`embed --features pixels`, 1,797 images": ["embed", *folder, "-o", "pixels.npz"],
        "`repair`, the same": ["repair", folder[0], "-o", "repaired"],
    }


def main(*chosen):
    os.environ["LEXATOM_CACHE"] = "cache"  # Each run starts without cached trials.
    print("| Data |", *(f"`{name}` |" for name in COLUMNS), "Right: `predict` | `label` |")
    print("|---|" + "--:|" * (len(COLUMNS) + 2))
    for name, make in DATA.items():
        if not chosen or any(text in name for text in chosen):
            with TemporaryDirectory() as folder, chdir(folder):
                print(f"| {name} |", " | ".join(measure(*make())), "|", flush=True)
    if not chosen or "other" in chosen:
        print("\n| Command | Seconds |\n|---|--:|")
        with TemporaryDirectory() as folder, chdir(folder):
            for name, arguments in others().items():
                print(f"| {name} | {run(*LEXATOM, *arguments)[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
