"""A network that is ready to run, and how a processor or a GPU is kept busy with it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from lexatom.io.networks.preprocessing import Preprocessing
from lexatom.runtime.threads import count_threads, map_chunks
from lexatom.types import Floats

#: Images or their vectors, by the key of their content.
Keyed = dict[bytes, Floats]

_MOST_STREAMS, _MOST_DECODERS = 8, 16  # Each holds the interpreter's lock for some of its time.
_gpu_turn = threading.Lock()  # Apple's GPU is not safe to share, and memory is scarce on any.


@dataclass
class Network:
    """On a processor, each core decodes and embeds its own images, one at a time.

    That beats sharing each product among cores, and no vector depends on its neighbours.
    """

    forward: Callable[[Any], Any]
    preprocessing: Preprocessing
    precision: str

    def embed(self, images: Sequence[Floats]) -> Floats:
        """The vectors of RGB images of the network's size, valued from 0 to 1."""
        import torch

        torch.get_num_threads()  # It gives a new thread the limit, which oneDNN would not ask for.
        _, _, mix, offset = self.preprocessing
        with torch.inference_mode():
            batch = torch.from_numpy(np.stack(images) @ mix + offset).permute(0, 3, 1, 2)
            return self.forward(batch).numpy()

    def embed_all(self, decode: Callable[[slice], Keyed], n_images: int) -> Keyed:
        """The vectors of the images that `decode` gives for slices of ``range(n_images)``."""
        n_streams = min(count_threads(None), _MOST_STREAMS)
        with torch_threads(count_threads(None) // n_streams):
            parts = map_chunks(lambda one: self._embed_keyed(decode(one)), n_images, 1, n_streams)
        return _joined(parts)

    def _embed_keyed(self, images: Keyed) -> Keyed:
        return dict(zip(images, self.embed(list(images.values())), strict=True)) if images else {}


@dataclass
class GpuNetwork(Network):
    """The cores decode the next batch while the GPU embeds this one.

    A short batch is padded. The same kernels then run whatever an image's neighbours are, and
    memory that sufficed for a trial always does.
    """

    device: str
    batch_size: int
    #: Gives the network in float32, for an image whose values overflow in float16.
    exact: Callable[[], Network] | None = None

    def embed(self, images: Sequence[Floats]) -> Floats:
        import torch

        with _gpu_turn, torch.inference_mode(), _without_tf32():
            np.stack(images, out=self._staging.numpy()[: len(images)])
            mix, offset = (torch.tensor(a, device=self.device) for a in self.preprocessing[2:])
            batch = (self._staging.to(self.device) @ mix + offset).permute(0, 3, 1, 2)
            vectors = self.forward(batch)[: len(images)].cpu().numpy()
        for vector, image in zip(vectors, images, strict=True):
            if self.exact and not np.isfinite(vector).all():
                vector[:] = self.exact().embed([image])[0]
        return vectors

    def embed_all(self, decode: Callable[[slice], Keyed], n_images: int) -> Keyed:
        singles, size = [slice(i, i + 1) for i in range(n_images)], self.batch_size
        pool = ThreadPoolExecutor(min(count_threads(None), _MOST_DECODERS))
        try:
            batches = (pool.map(decode, singles[i : i + size]) for i in range(0, n_images, size))
            # Drawing a batch starts its decoding, so `pairwise` keeps the pool one ahead.
            ready = (_joined(batch) for batch, _ in pairwise(chain(batches, [iter(())])))
            return _joined(map(self._embed_keyed, ready))
        finally:
            pool.shutdown(cancel_futures=True)

    @cached_property
    def _staging(self) -> Any:
        """Pinned memory, which a GPU reads directly."""
        import torch

        shape = self.batch_size, *self.preprocessing.size, 3
        return torch.zeros(shape, pin_memory=self.device == "cuda")


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    """Hold PyTorch to this many threads."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _without_tf32() -> Any:
    """By default, cuDNN rounds float32 to 10 bits in convolutions."""
    from torch.backends import cudnn

    return cudnn.flags(enabled=cudnn.enabled, allow_tf32=False)


def _joined(parts: Any) -> Keyed:
    return {key: array for part in parts for key, array in part.items()}
