"""How long a large CSV takes to read, beside ``pandas.read_csv``.

python benchmarks/reading.py FOLDER [NUMBER ...]

The first run writes about 1 GB of tables into FOLDER. Numbers, from 0, choose some of them.
With OMP_NUM_THREADS=1, processor time is measured on one thread; otherwise, the time that passes.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lexatom.io.readers import read_dataset

REPEATS = 5  # pandas is slow to write, so the rows of a table without ids are written again.
CONTINENTAL = {"sep": ";", "decimal": ","}
CLOCK = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
RNG = np.random.default_rng(0)


def labelled(values):
    labels = RNG.choice(["moss", "rust", "soot", ""], len(values))
    return pd.DataFrame(values).add_prefix("f").assign(label=labels)


def embeddings():
    return labelled(RNG.normal(size=(10_000, 384)).astype(np.float32))


def with_ids(n_rows, n_columns):
    frame = labelled(RNG.normal(size=(n_rows, n_columns)).round(4))
    return frame.assign(id=[f"s{row}" for row in frame.index])


def with_categories():
    frame = labelled(RNG.normal(size=(200_000, 10)).round(4)).mask(RNG.random((200_000, 11)) < 0.02)
    plans = {f"c{j}": RNG.choice(["Yes", "No", "No service"], len(frame)) for j in range(10)}
    return frame.assign(**plans)


#: How to make each table, and the options that pandas needs for it.
TABLES = {
    "50,000 x 384 floats": (embeddings, {}),
    "The same with semicolons and decimal commas": (embeddings, CONTINENTAL),
    "50,000 x 784 pixels": (lambda: labelled(RNG.integers(256, size=(10_000, 784))), {}),
    "1,000 x 20,000 floats": (lambda: labelled(RNG.lognormal(size=(200, 20_000)).round(4)), {}),
    "100,000 x 100 floats, with ids": (partial(with_ids, 100_000, 100), {}),
    "1,000,000 x 10 floats, with ids": (partial(with_ids, 1_000_000, 10), {}),
    "1,000,000 x 20, half of them categories": (with_categories, {}),
}


def seconds(job):
    """The quickest of three runs."""
    times = []
    for _ in range(3):
        start = CLOCK()
        job()
        times.append(CLOCK() - start)
    return min(times)


def read(path):
    return read_dataset(path).read()


def read_with_pandas(path, options):
    """The same one array, with a column for each category."""
    frame = pd.read_csv(path, **options).drop(columns=["id", "label"], errors="ignore")
    return pd.get_dummies(frame).to_numpy(float)


def main(folder, *chosen):
    print("| Table | MB | `read_csv`, s | To an array, s | lexatom, s | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for number, (name, (make, options)) in enumerate(TABLES.items()):
        if chosen and str(number) not in chosen:
            continue
        path = Path(folder, f"table{number}.csv")
        if not path.exists():
            header, _, rows = (frame := make()).to_csv(index=False, **options).partition("\n")
            path.write_text(f"{header}\n" + rows * (1 if "id" in frame else REPEATS))
        jobs = partial(pd.read_csv, **options), partial(read_with_pandas, options=options), read
        times = [seconds(partial(job, path)) for job in jobs]
        cells = " | ".join(f"{taken:.2f}" for taken in times)
        size, ratio = path.stat().st_size / 1e6, times[-1] / times[0]
        print(f"| {name} | {size:.0f} | {cells} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
