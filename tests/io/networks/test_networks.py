"""Small networks with random weights, beside what transformers itself makes of the same files."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lexatom.io.dataset import Recipe
from lexatom.io.networks import loading, precision
from lexatom.io.networks.cache import EmbeddingCache
from lexatom.io.networks.network import GpuNetwork, Network
from lexatom.io.networks.preprocessing import Preprocessing
from lexatom.io.options import ReadOptions
from lexatom.io.readers import read_dataset

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
dinov2 = pytest.importorskip("lexatom.io.networks.dinov2")

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT = SMALL | {"intermediate_size": 48, "image_size": 48, "patch_size": 16}
TEXT = SMALL | {"intermediate_size": 48, "vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1}
SQUARE = {"size": {"height": 48, "width": 48}}
CROPPED = {"size": {"shortest_edge": 48}, "crop_size": {"height": 48, "width": 48}}
RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]}
#: The model's class and settings, and the preprocessor's.
NETWORKS = {
    "dinov2": ("Dinov2Model", SMALL | {"image_size": 80, "patch_size": 16}, "Bit", CROPPED),
    "vit": ("ViTForImageClassification", VIT, "ViT", SQUARE),
    "clip": ("CLIPModel", {"vision_config": VIT, "text_config": TEXT}, "CLIP", CROPPED),
    "siglip": ("SiglipModel", {"vision_config": VIT, "text_config": TEXT}, "Siglip", SQUARE),
    "mae": ("ViTMAEModel", VIT, "ViT", SQUARE | {"do_normalize": False}),
    "bgr": ("ResNetModel", RESNET, "MobileViT", CROPPED),
}


def build(folder, name, seed=0):
    kind, settings, processor, sizes = NETWORKS[name]
    torch.manual_seed(seed)
    model = getattr(transformers, kind)
    model = model(model.config_class(**settings))
    for weight in model.parameters():  # Scales of 1 and shifts of 0 would hide slips.
        weight.data += 0.1 * torch.randn_like(weight)
    model.eval().save_pretrained(folder)
    sizes = sizes | {"image_processor_type": f"{processor}ImageProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(sizes))
    return model


@pytest.fixture
def photos(tmp_path, monkeypatch, rng):
    monkeypatch.setenv("LEXATOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LEXATOM_PRECISION", "float32")
    (folder := tmp_path / "photos").mkdir()
    for number in range(3):
        blots = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8))
        blots.resize((70, 70)).save(folder / f"{number}.png")
    return folder


def embed(photos, folder, trained=None):
    return read_dataset(photos, ReadOptions(features=str(folder)), trained).read().rows


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_are_used_as_their_makers_say(tmp_path, photos, name):
    model = build(folder := tmp_path / name, name)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    images = [Image.open(path).copy() for path in sorted(photos.iterdir())]
    inputs, model.config.mask_ratio = processor(images=images, return_tensors="pt"), 0.0
    with torch.no_grad():
        if name in ("clip", "siglip"):
            expected = getattr(found := model.get_image_features(**inputs), "pooler_output", found)
        elif name in ("vit", "mae"):
            expected = model.base_model(**inputs).last_hidden_state[:, 0]
        else:
            expected = model(**inputs).pooler_output.flatten(1)
    differences = np.abs(np.diff(expected, axis=0)).mean()
    assert_allclose(embed(photos, folder), expected, atol=0.05 * differences)


@pytest.mark.parametrize("has_onednn", [precision.has_onednn(), False])
def test_dinov2_takes_the_short_way_to_the_same_vectors(tmp_path, monkeypatch, has_onednn):
    monkeypatch.setattr(precision, "has_onednn", lambda: has_onednn)
    model, images = build(tmp_path, "dinov2"), torch.randn(2, 3, 48, 64)
    ours = dinov2.Dinov2.load(loading.Checkpoint(str(tmp_path), ""), (48, 64), torch.float32)
    with torch.no_grad():
        assert_allclose(ours(images), model(images).pooler_output, atol=1e-4)


@pytest.mark.parametrize("name", ["dinov2", "clip"])
def test_the_precision_follows_the_processor(tmp_path, photos, monkeypatch, name):
    if precision.has_onednn() and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("this processor cannot even emulate bfloat16")
    build(folder := tmp_path / name, name)
    monkeypatch.setenv("LEXATOM_PRECISION", "auto")
    found = {}
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    for fastest in ("bfloat16", "float32"):
        monkeypatch.setattr(loading, "fastest_precision", lambda _, answer=fastest: answer)
        loading._load.cache_clear()
        found[fastest] = embed(photos, folder)
        monkeypatch.setenv("LEXATOM_CACHE", str(tmp_path / "another"))
    assert 1e-4 < np.abs(found["bfloat16"] - found["float32"]).max() < 0.1
    monkeypatch.setenv("LEXATOM_CACHE", str(tmp_path / "cache"))  # It holds rounded vectors.
    monkeypatch.setenv("LEXATOM_PRECISION", "float32")
    assert_array_equal(embed(photos, folder), found["float32"])


@pytest.mark.parametrize("name", ["dinov2", "vit"])
def test_missing_weights_are_refused(tmp_path, photos, name):
    build(folder := tmp_path / name, name)
    config = json.loads((folder / "config.json").read_text())
    config = {key: v for key, v in config.items() if not key.startswith(("out_", "stage_"))}
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(ValueError, match=f"{name} is not a usable network.*weights are missing"):
        embed(photos, folder)


def test_a_model_of_the_first_release_keeps_its_preprocessing(tmp_path, photos):
    model = build(folder := tmp_path / "net", "dinov2")
    recipe = replace(read_dataset(photos, ReadOptions(features=str(folder))).recipe, version=1)
    image = np.asarray(Image.open(photos / "0.png").resize((224, 224), Image.BICUBIC)) / 255
    image = (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        expected = model(torch.tensor(image).float().permute(2, 0, 1)[None]).pooler_output
    assert_allclose(embed(photos, folder, recipe)[0], expected[0], atol=1e-4)


def test_a_model_gets_the_revision_that_it_was_trained_with(tmp_path, photos, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (home := tmp_path / "models--maker--net" / "refs").mkdir(parents=True)
    trained, vectors = [], []
    for seed, commit in enumerate(["a" * 40, "b" * 40]):
        build(home.with_name("snapshots") / commit, "dinov2", seed)
        (home / "main").write_text(commit)
        trained.append(read_dataset(photos, ReadOptions(features="maker/net")).recipe)
        vectors.append(embed(photos, "maker/net"))
    shutil.rmtree(tmp_path / "cache")
    assert not np.allclose(*vectors, atol=0.1)
    assert_array_equal(read_dataset(photos, trained=trained[0]).read().rows, vectors[0])


def test_a_folder_may_move_but_not_change(tmp_path, photos):
    build(folder := tmp_path / "net", "dinov2")
    dataset = read_dataset(photos, ReadOptions(features=str(folder)))
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert_array_equal(dataset.read().rows, embed(photos, moved, dataset.recipe))
    build(folder, "dinov2", seed=1)
    with pytest.raises(ValueError, match="not as it is now"):
        read_dataset(photos, trained=dataset.recipe)


def test_timm_is_asked_for_by_name(tmp_path, photos, monkeypatch):
    monkeypatch.setattr("lexatom.io.networks.preprocessing.find_spec", lambda name: None)
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    with pytest.raises(ValueError, match="pip install timm"):
        embed(photos, tmp_path)


def test_every_setting_is_in_the_key_of_the_cache():
    changes = [{}, {"fingerprint": "b"}, {"bands": (1,)}, {"value_range": (0, 9)}, {"version": 1}]
    assert len({EmbeddingCache(Recipe(**change)).key(b"") for change in changes}) == len(changes)


def test_batches_are_padded_and_keep_their_order(rng):
    """The way of a GPU, on the processor. The fifth image is unreadable, and the last overflows."""

    def rounded(batch):
        sizes.append(len(batch))
        return batch.mean(dim=(2, 3)).half().float()

    def decode(part):
        return {bytes([i]): images[i] for i in range(11)[part] if i != 4}

    sizes, images = [], rng.random((11, 2, 2, 3), np.float32)
    images[-1] *= 1e7
    inputs = Preprocessing((2, 2), 0, np.eye(3, dtype="f4")[[2, 1, 0]], np.ones(3, "f4"))
    exact = Network(lambda batch: batch.mean(dim=(2, 3)), inputs, "float32")
    found = GpuNetwork(rounded, inputs, "float16", "cpu", 4, lambda: exact).embed_all(decode, 11)
    assert (sizes, list(found)) == ([4, 4, 4], list(decode(slice(None))))
    expected = np.delete(images, 4, axis=0).mean(axis=(1, 2))[:, ::-1] + 1
    assert_allclose(list(found.values()), expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["dinov2", "clip", "mae", "bgr"])
def test_a_gpu_that_fails_leaves_the_work_to_the_processor(
    tmp_path, photos, monkeypatch, caplog, name
):
    """PyTorch's meta device checks where each tensor lies, and fails only to give the result."""
    build(folder := tmp_path / name, name)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    expected = embed(photos, folder)
    shutil.rmtree(tmp_path / "cache")
    loading._load.cache_clear()
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("meta"))
    assert_array_equal(embed(photos, folder), expected)
    assert "the processor is used: Cannot copy out of meta tensor" in caplog.text


@pytest.fixture
def on_gpu(tmp_path, photos, monkeypatch, rng):
    """A function that loads a network afresh, and embeds more than a batch with an empty cache."""
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    for number in range(3, 70):
        blots = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8))
        blots.save(photos / f"{number}.png")

    def run(folder, wanted="auto", images=photos, has_gpu=True):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        monkeypatch.setenv("LEXATOM_PRECISION", wanted)
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: has_gpu)
        loading._load.cache_clear()
        dataset = read_dataset(images, ReadOptions(features=str(folder)))
        return dataset.read().rows, loading.load_network(dataset.recipe)

    yield run
    loading._load.cache_clear()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_gpu_gives_the_vectors_of_a_processor(tmp_path, photos, on_gpu, name):
    build(folder := tmp_path / name, name)
    expected, _ = on_gpu(folder, "float32", has_gpu=False)
    for wanted, tolerance in (("float32", 2e-5), ("auto", 1e-2)):
        found, network = on_gpu(folder, wanted)
        assert network.device == "cuda"
        assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
        assert_array_equal(on_gpu(folder, wanted, photos / "37.png")[0], found[[37]])


def test_what_overflows_on_a_gpu_is_done_again_in_float32(tmp_path, on_gpu):
    model = build(folder := tmp_path / "net", "dinov2")
    model.embeddings.patch_embeddings.projection.weight.data *= 1e5
    model.save_pretrained(folder)
    assert_allclose(on_gpu(folder)[0], on_gpu(folder, "float32", has_gpu=False)[0], atol=0.05)


def test_a_full_gpu_leaves_the_work_to_the_processor(tmp_path, on_gpu, caplog):
    build(folder := tmp_path / "net", "dinov2")
    expected, _ = on_gpu(folder, "float32", has_gpu=False)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        assert_array_equal(on_gpu(folder, "float32")[0], expected)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "the processor is used: CUDA out of memory" in caplog.text
