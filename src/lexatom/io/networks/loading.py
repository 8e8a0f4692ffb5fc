"""A pretrained network, set up for this machine's GPU or processor. This needs ``embed``."""

import logging
import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lexatom.io.dataset import Recipe
from lexatom.io.images.pixels import shades
from lexatom.io.networks.cache import EmbeddingCache
from lexatom.io.networks.checkpoint import Checkpoint, reading_network
from lexatom.io.networks.network import GpuNetwork, Network, torch_threads
from lexatom.io.networks.precision import EXACT, allowed_precisions, fastest_precision
from lexatom.io.networks.preprocessing import (
    Preprocessing,
    measure_preprocessing,
    version1_preprocessing,
)
from lexatom.types import Floats

_GPU_BATCHES = (64, 4)  # The second is for a GPU that is short of memory.
_LEAST_COSINE = 0.999  # Between a network's vectors when rounded and in float32.

_loading = threading.Lock()
log = logging.getLogger(__name__)


def load_network(recipe: Recipe) -> Network:
    """The network that a recipe names, at the recipe's revision."""
    checkpoint = Checkpoint(str(recipe.features), str(recipe.fingerprint))
    may_round = allowed_precisions(recipe.version) != (EXACT,)
    with _loading, reading_network(checkpoint.name):  # Dask may call this from several threads.
        return _load(checkpoint, recipe.version == 1, may_round)


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint, is_version1: bool, may_round: bool) -> Network:
    """On a GPU if there is one and a trial on it succeeds, and else on the processor."""
    import torch

    inputs = version1_preprocessing(checkpoint) if is_version1 else _preprocessing(checkpoint)
    set_up = partial(_set_up, checkpoint, inputs, is_version1, may_round)
    if not (gpu := torch.accelerator.is_available() and torch.accelerator.current_accelerator()):
        return set_up("cpu", 1)
    for batch_size in _GPU_BATCHES:
        try:
            return set_up(gpu.type, batch_size)
        except RuntimeError as error:  # Want of memory has several types, as has too old a card.
            reason = str(error).partition("\n")[0].partition(". ")[0]
    network = set_up("cpu", 1)  # If the fault is the network's own, this raises it.
    log.warning("The GPU failed, so the processor is used: %s.", reason)
    return network


def _set_up(
    checkpoint: Checkpoint,
    inputs: Preprocessing,
    is_version1: bool,
    may_round: bool,
    device: str,
    batch_size: int,
) -> Network:
    import torch

    from lexatom.io.networks.dinov2 import Dinov2

    def ready(forward: Any, precision: str) -> Network:
        if device == "cpu":
            return Network(forward, inputs, precision)
        exact = None if precision == EXACT else partial(_load, checkpoint, is_version1, False)
        return GpuNetwork(forward, inputs, precision, device, batch_size, exact)

    with torch_threads(1):
        precision = fastest_precision(device) if may_round else EXACT
    dtype = getattr(torch, precision)
    if dinov2 := Dinov2.load(checkpoint, inputs.size, dtype, device):
        _try_out(network := ready(dinov2, precision))
    else:  # Any other architecture is rounded only if that changes a vector little.
        from lexatom.io.networks.pretrained import Pretrained

        model = Pretrained(checkpoint, device, precision, is_version1)
        exact = _try_out(network := ready(model, EXACT))
        if precision != EXACT:
            model.set_precision(dtype)
            if _try_out(rounded := ready(model, precision)) @ exact >= _LEAST_COSINE:
                network = rounded
            else:
                model.set_precision(torch.float32)
    log.info("Running %s on %s in %s.", checkpoint.name, device, network.precision)
    return network


def _try_out(network: Network) -> Floats:
    """The unit vector of a made-up image. A network that does not fit its input fails here."""
    size, resample = network.preprocessing[:2]
    blots = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    with torch_threads(1):
        vector = network.embed([shades(blots, None, (*size, 3), resample)])[0]
    if not np.isfinite(vector).all():
        raise ValueError("its output is not finite")
    return vector / (np.linalg.norm(vector.astype(float)) or 1)


def _preprocessing(checkpoint: Checkpoint) -> Preprocessing:
    """It is cached, since to measure it needs transformers, which takes seconds to import."""
    with EmbeddingCache(Recipe(fingerprint=checkpoint.fingerprint)) as cache:
        key = cache.key(b"") + b"preprocessing"
        if (vector := cache.get(key)) is None:
            vector = measure_preprocessing(checkpoint).as_vector().astype(np.float32)
            cache.put({key: vector}, EXACT)
    return Preprocessing.from_vector(vector)
