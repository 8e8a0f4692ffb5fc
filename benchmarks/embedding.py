"""Speed and accuracy of embedding photographs, beside other ways to run the same network.

    python benchmarks/embedding.py speed PHOTOS       # whole processes, beside a plain loop
    python benchmarks/embedding.py runtimes CLASSES   # one core; a subfolder for each class
    python benchmarks/embedding.py choice CLASSES     # pixels, the network, and lexatom's choice

`runtimes` needs onnx, onnxruntime, openvino and nncf, some of which report their use unless told
not to.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import make_parser
from PIL import Image
from sklearn.preprocessing import normalize

import lexatom
from lexatom.io.options import DEFAULT_NETWORK, PIXELS, ReadOptions
from lexatom.io.readers import read_dataset
from lexatom.models.sampling import rank_in_class
from lexatom.workflows.features import choose_features

PLAIN_LOOP = """
import sys, numpy as np, torch, transformers
from pathlib import Path
from PIL import Image
device = "cuda" if torch.cuda.is_available() else "cpu"
model = transformers.AutoModel.from_pretrained(sys.argv[1]).to(device)
files, found = sorted(Path(sys.argv[2]).iterdir()), []
for i in range(0, len(files), 16):
    stack = np.stack([Image.open(f).resize((224, 224), Image.BICUBIC) for f in files[i : i + 16]])
    stack = (stack / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(stack).float().permute(0, 3, 1, 2).to(device)
    with torch.inference_mode():
        found.append(model(batch).pooler_output)
np.savez(sys.argv[3], X=torch.cat(found).flatten(1).cpu().numpy())
"""


def speed(folder, network):
    """The names of the files must sort in the same way as numbers and as text."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = os.environ | {"LEXATOM_CACHE": scratch}
        run = partial(subprocess.run, check=True, capture_output=True, cwd=scratch, env=settings)
        embed = [sys.executable, "-m", "lexatom", "embed", "--features", network]
        Path(scratch, "first").mkdir()
        Image.new("RGB", (9, 9)).save(Path(scratch, "first", "0.png"))
        run([*embed, "first", "-o", "first.npz"])
        commands = {
            "lexatom": [*embed, folder.resolve(), "-o"],
            "plain": [sys.executable, "-c", PLAIN_LOOP, network, folder.resolve()],
        }
        vectors = []
        for name, command in commands.items():
            start = time.perf_counter()
            run([*command, f"{name}.npz"])
            print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)
            vectors.append(np.load(Path(scratch, f"{name}.npz"))["X"])
    print(agreement(*vectors))


def agreement(vectors, exact):
    cosines = (normalize(vectors) * normalize(exact)).sum(axis=1)
    return f"cosine {cosines.mean():.5f} (least {cosines.min():.5f})"


def few_labels(y, per_class, seed):
    order = np.random.default_rng(seed).permutation(len(y))
    is_given = np.zeros(len(y), bool)
    is_given[order] = rank_in_class(y[order]) < per_class
    return is_given


def accuracy(rows, y, is_given, image_shape=None):
    model = lexatom.AutoClassifier(image_shape=image_shape, random_state=0)
    return 100 * np.mean((model.fit(rows, np.where(is_given, y, -1)).transduction_ == y)[~is_given])


def engines(network, images, scratch):
    """Each way to embed one image on one core. The first is the reference."""
    import nncf
    import onnxruntime
    import openvino
    import torch
    import transformers
    from onnxruntime import quantization

    from lexatom.io.networks.checkpoint import find_checkpoint
    from lexatom.io.networks.dinov2 import Dinov2

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in ("float32", "bfloat16"):
        ours = Dinov2.load(find_checkpoint(network), (224, 224), getattr(torch, name))
        yield f"lexatom, {name}", lambda x, ours=ours: ours(torch.from_numpy(x)).numpy()

    model, file = transformers.AutoModel.from_pretrained(network), f"{scratch}/float.onnx"
    example = (torch.from_numpy(images[0]),)
    torch.onnx.export(model, example, file, dynamo=False, input_names=["x"], opset_version=17)
    calibration = images[:: len(images) // 24]
    core, kind = openvino.Core(), nncf.ModelType.TRANSFORMER
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "bf16"}
    compiled = core.compile_model(file, "CPU", settings)
    yield "OpenVINO, bfloat16", lambda x: compiled(x)[1].copy()
    small = nncf.quantize(core.read_model(file), nncf.Dataset(calibration), model_type=kind)
    compiled = core.compile_model(small, "CPU", settings)
    yield "OpenVINO, int8 by NNCF with SmoothQuant", lambda x: compiled(x)[1].copy()

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": image} for image in calibration])

        def get_next(self):
            return next(self.batches, None)

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    quantization.quantize_static(
        *(file, f"{scratch}/int8.onnx", Calibration()),
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    session = onnxruntime.InferenceSession(f"{scratch}/int8.onnx", options)
    yield "ONNX Runtime, calibrated int8", lambda x: session.run(None, {"x": x})[1]


def runtimes(folder, network):
    dataset = read_dataset(folder)
    y = np.unique(dataset.labels, return_inverse=True)[1]
    stack = np.stack(
        [Image.open(folder / n).resize((224, 224), Image.BICUBIC) for n in dataset.ids]
    )
    stack = (stack / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    images = list(np.ascontiguousarray(stack.transpose(0, 3, 1, 2)[:, None], np.float32))
    exact = None
    with tempfile.TemporaryDirectory() as scratch:
        for name, embed in engines(network, images, scratch):
            embed(images[0])
            start = time.process_time()
            vectors = np.vstack([embed(image) for image in images])
            cost = 1000 * (time.process_time() - start) / len(images)
            exact = vectors if exact is None else exact
            scores = [
                np.mean([accuracy(vectors, y, few_labels(y, k, seed)) for seed in range(10)])
                for k in (1, 5)
            ]
            print(f"{name}: {cost:.0f} ms, {agreement(vectors, exact)}, {np.round(scores, 1)}")


def choice(folder, network):
    """Accuracy with each kind of features, and the kind that is chosen from 0, 1 or 5 labels."""
    dataset = read_dataset(folder)
    y = np.unique(dataset.labels, return_inverse=True)[1]
    kinds = [read_dataset(folder, ReadOptions(features=kind)) for kind in (PIXELS, network)]
    rows = [(kind.read().rows, kind.recipe.image_shape) for kind in kinds]
    for per_class in (0, 1, 5):
        is_given = few_labels(y, per_class, seed=0)
        start, labels = time.process_time(), np.where(is_given, dataset.labels, "")
        chosen = choose_features(replace(dataset, labels=labels)).recipe.features
        seconds = time.process_time() - start
        scores = [accuracy(X, y, is_given, shape) for X, shape in rows if per_class]
        print(f"{per_class} a class: {np.round(scores, 1)}, {chosen}, {seconds:.1f} s")


def main():
    parser = make_parser(__doc__, job=("speed", "runtimes", "choice"))
    parser.add_argument("--features", default=DEFAULT_NETWORK)
    arguments = parser.parse_args()
    globals()[arguments.job](arguments.folder, arguments.features)


if __name__ == "__main__":
    main()
