"""What a model claims when its training images come with augmented twins, and what is true.

    python benchmarks/copies.py [FOLDER] [--data cifar10_rgb usps] [--network NAME] [--seeds 0 1]

Each data set is a .npz file of 8-bit images `X` and labels `y`. The claim is JPDL-LR's accuracy on
its held-out labels, and the truth is that on other images. With `--network`, it gets embeddings.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import make_parser
from PIL import Image
from scipy import ndimage

import lexatom
from lexatom.io.options import ReadOptions
from lexatom.io.readers import read_dataset
from lexatom.types import Floats, Indices

N_ORIGINALS, N_TESTED, N_CLASSES = 100, 300, 12
CHANGES = ("flip", "brightness", "shift", "crop", "turn")


def augment(image: Floats, changes: tuple[str, ...], rng: np.random.Generator) -> Floats:
    """Exposure by up to 30%, shifts by an eighth, crops to 80% and turns by 15 degrees."""
    flips, exposes, shifts, crops, turns = (change in changes for change in CHANGES)
    amounts = rng.uniform(1 / 3, 1, 5) * rng.choice([-1, 1], 5)
    angle, zoom = turns * np.radians(15) * amounts[0], 1 - crops * 0.2 * abs(amounts[1])
    matrix, centre = np.eye(3), np.r_[(np.array(image.shape[:2]) - 1) / 2, 0]
    cosine, sine = zoom * np.cos(angle), zoom * np.sin(angle)
    matrix[:2, :2] = (cosine, -sine), (sine, cosine)
    offset = centre - matrix @ centre + shifts * np.r_[amounts[2:4] * len(image) / 8, 0].round()
    image = ndimage.affine_transform(image, matrix, offset, order=1, mode="nearest")
    image = image[:, ::-1] if flips and (len(changes) == 1 or rng.random() < 0.5) else image
    return np.minimum(image * (1 + exposes * 0.3 * amounts[4]), 255).round()


def embed(images: Floats, network: str) -> Floats:
    with TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            Image.fromarray(image.squeeze().astype(np.uint8)).save(f"{folder}/{number:06}.png")
        return read_dataset(Path(folder), ReadOptions(features=network)).read().rows


def measure(X: Floats, y: Indices, network: str | None, seed: int) -> list[tuple[float, float]]:
    """The claim and the truth: with no twin, with one for each change, and with all at once."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.flatnonzero(np.isin(y, np.argsort(-np.bincount(y))[:N_CLASSES])))
    X, y = X[order[: N_ORIGINALS + N_TESTED]], y[order[: N_ORIGINALS + N_TESTED]]
    kinds = [*((change,) for change in CHANGES), CHANGES]
    X = np.concatenate([X, [augment(x, kind, rng) for kind in kinds for x in X[:N_ORIGINALS]]])
    X, shape = (embed(X, network), None) if network else (X, X.shape[1:])
    originals, tested, twins = np.split(X, [N_ORIGINALS, len(y)])
    results = []
    for extra in [twins[:0], *np.split(twins, len(kinds))]:
        rows = np.concatenate([originals, extra])
        labels = np.resize(y[:N_ORIGINALS], len(rows))
        model = lexatom.JPDLLR(image_shape=shape, random_state=0).fit(rows, labels)
        claim = lexatom.review(model, rows, labels).accuracy.value
        results.append((claim, model.score(tested, y[N_ORIGINALS:])))
    return results


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--data", nargs="+", default=["cifar10_rgb", "gtsrb_rgb", "usps", "yaleb"])
    parser.add_argument("--network")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    print("Claim / truth:", " | ".join(["none", *CHANGES, "all"]))
    for name in arguments.data:
        with np.load(arguments.folder / f"{name}.npz") as arrays:
            X, y = arrays["X"].astype(np.float32), arrays["y"].astype(int)
        X = X.reshape(*X.shape[:3], -1)
        draws = [measure(X, y, arguments.network, seed) for seed in arguments.seeds]
        cells = (f"{claim:.0f} / {truth:.0f}" for claim, truth in 100 * np.mean(draws, axis=0))
        print(f"{name:12}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
