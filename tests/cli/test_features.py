"""The choice between pixels and a network. The stand-in network sees only the mean colour."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lexatom.io.model_file.archive import read_model_file
from lexatom.io.options import DEFAULT_NETWORK
from lexatom.io.readers import read_dataset
from lexatom.workflows.features import alignment, choose_features


@pytest.fixture
def shown(cli, fake_network):
    """The number of images in each call of the network."""

    def embed(images):
        calls.append(len(images))
        colours = images[:, ::8, ::8].mean(axis=(1, 2))
        return np.c_[colours, np.random.default_rng(len(calls)).normal(0, 0.01, (len(images), 20))]

    calls = []
    fake_network(embed)
    return calls


def shapes(rng, n=60, side=20):
    """Three patterns in turn, with one mean colour."""
    patterns = np.kron(rng.random((3, 4, 4, 3)), np.ones((1, side // 4, side // 4, 1)))
    patterns -= patterns.mean(axis=(1, 2), keepdims=True)
    return 120 + 150 * patterns[np.arange(n) % 3] + rng.normal(0, 8, (n, side, side, 3))


def tints(rng, n=60):
    """Noise, in three faint tints in turn."""
    noise = rng.normal(0, 30, (n, 20, 20, 3))
    return (
        120
        + noise
        - noise.mean(axis=(1, 2), keepdims=True)
        + 15 * np.eye(3)[np.arange(n) % 3, None, None]
    )


def write(images, n_labels):
    for number, image in enumerate(images):
        path = Path("images", "abc"[number % 3] if number < n_labels else "unlabelled")
        path.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(path / f"{number}.png")


def choice():
    return choose_features(read_dataset(Path("images"))).recipe.features


@pytest.mark.parametrize("n_labels", [0, 3, 15])
@pytest.mark.parametrize(("make", "better"), [(shapes, "pixels"), (tints, DEFAULT_NETWORK)])
def test_the_better_features_are_chosen(shown, rng, make, better, n_labels):
    write(make(rng), n_labels)
    assert choice() == better


@pytest.mark.parametrize("n_labels", [0, 3])
def test_aligned_grey_images_go_to_a_network_that_parts_them_better(shown, rng, n_labels):
    """The pose fills the image, as on a turntable, and only the brightness tells the class."""
    poses = np.tensordot(rng.normal(size=(60, 3)), shapes(rng, n=3)[..., 0] - 120, 1) / 3
    images = 60 * (1 + np.arange(60) % 3)[:, None, None] + poses + rng.normal(0, 8, poses.shape)
    assert alignment(images) > 0.5
    write(images, n_labels)
    assert choice() == DEFAULT_NETWORK


def test_pixels_that_clearly_part_the_images_need_no_alignment(shown, rng):
    images = shapes(rng)
    images[:, :, 10:] = rng.normal(120, 8, (60, 20, 10, 3))
    images -= images.mean(axis=(1, 2), keepdims=True) - 120
    assert alignment(images) < 0.5
    write(images, 3)
    assert choice() == "pixels"


def test_labels_overrule_the_look_of_the_images(shown, rng):
    write(shapes(rng, side=132), 0)
    assert choice() == DEFAULT_NETWORK
    Path("images").rename("without labels")
    write(shapes(rng, side=132), 15)
    assert choice() == "pixels"


def test_the_model_keeps_the_choice_and_an_option_overrules_it(cli, shown, rng):
    write(shapes(rng, n=300), 15)
    assert "20x20x3 pixels instead" in cli("fit images --method crc -o model").messages
    assert read_model_file(Path("model"))[1]["recipe"]["image_shape"] == (20, 20, 3)
    assert cli("predict model images/unlabelled").table()["label"] == list("abc" * 95)
    assert sum(shown) <= 256
    assert "instead" not in cli("fit images --method crc -o other --features net").messages


def test_grey_images_need_no_network(shown, rng):
    write(shapes(rng)[..., 0], 15)
    assert (choice(), shown) == ("pixels", [])


def test_grey_images_stay_pixels_without_the_extra(cli, rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    write(tints(rng)[..., 0], 0)
    assert choice() == "pixels"


def test_shifts_undo_alignment(rng):
    images = shapes(rng)
    shifted = np.array([np.roll(each, rng.integers(20, size=2), (0, 1)) for each in images])
    assert alignment(shifted) < 0.6 < 0.9 < alignment(images)


@pytest.mark.parametrize("n_readable", [0, 1])
def test_too_few_images_leave_the_default(shown, rng, n_readable):
    write(shapes(rng, n=2)[..., 0], 2)
    for path in sorted(Path("images").glob("*/*"))[n_readable:]:
        path.write_bytes(b"")
    if n_readable:
        assert choice() == "pixels"
    else:
        with pytest.raises(ValueError, match="could be read"):
            choose_features(read_dataset(Path("images"))).read()
