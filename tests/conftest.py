import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from sklearn.datasets import load_digits

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's 1,797 digits as rows of 64 pixels, and their labels."""
    X, y = load_digits(return_X_y=True)
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def shared_data():
    """The folder of research data sets that LEXATOM_DATA names. They cannot be redistributed."""
    folder = os.environ.get("LEXATOM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEXATOM_DATA names no folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def ar_folder(tmp_path_factory):
    """Four made-up faces, with the file names, size and disguises of the cropped AR database."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "AR").mkdir()
    rng = np.random.default_rng(0)
    for person in ("M-001", "M-002", "W-001", "W-002"):
        face = rng.uniform(60, 200, (11, 8, 3))
        for shot in range(26):
            pixels = face + rng.normal(0, 8, face.shape)
            if shot % 13 >= 7:
                pixels[slice(3, 5) if shot % 13 < 10 else slice(7, None)] = 10
            image = Image.fromarray(pixels.astype(np.uint8)).resize((120, 165))
            image.save(folder / "AR" / f"{person}-{shot + 1:02}.bmp")
    return folder


@pytest.fixture
def fake_network(monkeypatch):
    """Put a function, from a stack of 224x224 images to vectors, in the place of every network."""
    from lexatom.io.images import recipes, samples
    from lexatom.io.networks.checkpoint import Checkpoint

    def install(embed):
        def embed_all(decode, n_images):
            images = decode(slice(0, n_images))
            vectors = embed(np.stack(list(images.values()))) if images else []
            return dict(zip(images, vectors, strict=True))

        network = SimpleNamespace(
            embed_all=embed_all,
            preprocessing=SimpleNamespace(size=(224, 224), resample=Image.BICUBIC),
            precision="float32",
        )
        monkeypatch.setattr(samples, "load_network", lambda recipe: network)
        monkeypatch.setattr(recipes, "find_checkpoint", lambda name, _: Checkpoint(name, name))

    return install


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started
