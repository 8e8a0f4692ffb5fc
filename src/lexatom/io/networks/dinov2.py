"""DINOv2 (Oquab et al., 2024), the default network, arranged for speed.

It gives transformers' ``pooler_output``. Scales are folded into the weights, the last block works
out the class token alone, and transformers, which takes seconds to import, is not needed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from lexatom.io.networks.checkpoint import Checkpoint
from lexatom.io.networks.precision import linear

Layer = Callable[[Tensor], Tensor]


class _Block(NamedTuple):
    query_key_value: Layer
    merge_heads: Layer
    expand: Layer
    contract: Layer


class Dinov2:
    """The network for images of one size. Products are in `dtype`, and sums in float32."""

    def __init__(
        self,
        config: dict[str, Any],
        weights: dict[str, Tensor],
        size: tuple[int, int],
        dtype: Any,
        device: str,
    ) -> None:
        self.n_heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self.linear = partial(linear, dtype=dtype, device=device)
        kernel, bias = _pair(weights, "embeddings.patch_embeddings.projection")
        self.patch = kernel.shape[-1]
        grid = size[0] // self.patch, size[1] // self.patch
        self.embed_patches = self.linear(kernel.flatten(1), bias)
        positions = weights["embeddings.position_embeddings"][0]
        self.class_token = (weights["embeddings.cls_token"] + positions[:1]).to(device)
        self.positions = _resize_positions(positions[1:], grid).to(device)
        self.blocks = [
            self._block(weights, f"encoder.layer.{number}")
            for number in range(config["num_hidden_layers"])
        ]
        self.last_norm = [part.to(device) for part in _pair(weights, "layernorm")]

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, size: tuple[int, int], dtype: Any, device: str = "cpu"
    ) -> Self | None:
        """None unless the checkpoint is a plain, whole DINOv2 in one file."""
        config = checkpoint.settings("config.json")
        kind = config.get("model_type"), config.get("hidden_act"), config.get("use_swiglu_ffn")
        if kind != ("dinov2", "gelu", False) or not (path := checkpoint.file("model.safetensors")):
            return None
        try:
            weights = {key: v.float() for key, v in load_file(path).items()}
            return cls(config, weights, size, dtype, device)
        except KeyError:
            return None

    def __call__(self, images: Tensor) -> Tensor:
        patches = images.unfold(2, self.patch, self.patch).unfold(3, self.patch, self.patch)
        patches = patches.permute(0, 2, 3, 1, 4, 5).reshape(len(images), len(self.positions), -1)
        class_tokens = self.class_token.expand(len(images), -1, -1)
        tokens = torch.cat([class_tokens, self.embed_patches(patches) + self.positions], dim=1)
        for block in self.blocks:
            joined = block.query_key_value(self._normalise(tokens))
            heads = joined.unflatten(2, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
            queries, keys, values = heads.contiguous() if heads.is_cpu else heads
            if block is self.blocks[-1]:
                queries, tokens = queries[:, :, :1], tokens[:, :1]
            attended = _attend(queries, keys, values)
            tokens += block.merge_heads(attended.transpose(1, 2).flatten(2))
            tokens += block.contract(block.expand(self._normalise(tokens)))
        return self._normalise(tokens[:, 0]) * self.last_norm[0] + self.last_norm[1]

    def _normalise(self, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], eps=self.epsilon)

    def _block(self, weights: dict[str, Tensor], name: str) -> _Block:
        def after_norm(norm: str, weight: Tensor, bias: Tensor, gelu: bool = False) -> Layer:
            gain, shift = _pair(weights, f"{name}.{norm}")
            return self.linear(weight * gain, bias + weight @ shift, gelu=gelu)

        def before_scale(layer: str, scale: str) -> Layer:
            weight, bias = _pair(weights, f"{name}.{layer}")
            gain = weights[f"{name}.{scale}.lambda1"]
            return self.linear(weight * gain[:, None], bias * gain)

        query, key, value = (
            _pair(weights, f"{name}.attention.attention.{part}")
            for part in ("query", "key", "value")
        )
        scaled = [part / (len(part) / self.n_heads) ** 0.5 for part in query]
        weight, bias = map(torch.cat, zip(scaled, key, value, strict=True))
        return _Block(
            after_norm("norm1", weight, bias),
            before_scale("attention.output.dense", "layer_scale1"),
            after_norm("norm2", *_pair(weights, f"{name}.mlp.fc1"), gelu=True),
            before_scale("mlp.fc2", "layer_scale2"),
        )


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """On a processor, at a few hundred tokens in bfloat16, fused attention takes twice as long."""
    if queries.is_cpu:
        return (queries @ keys.mT).softmax(-1) @ values
    return functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)


def _pair(weights: dict[str, Tensor], layer: str) -> tuple[Tensor, Tensor]:
    return weights[f"{layer}.weight"], weights[f"{layer}.bias"]


def _resize_positions(positions: Tensor, grid: tuple[int, int]) -> Tensor:
    side = round(len(positions) ** 0.5)
    planes = functional.interpolate(positions.T.reshape(1, -1, side, side), grid, mode="bicubic")
    return planes[0].flatten(1).T.contiguous()
