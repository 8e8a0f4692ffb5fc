"""The number format that a network runs in, and matrix products that suit the processor."""

import os
import platform
import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

EXACT, GPU_HALF, CPU_HALF = "float32", "float16", "bfloat16"  # From the most precise.

Tensor = Any

_TENSOR_CORES = (7, 0)  # The compute capability from which NVIDIA's cards have them.
_TRIAL_SHAPE = (256, 384, 384)  # A product as in a small vision transformer; it takes under 1 ms.
_WORTHWHILE_GAIN = 1.3  # bfloat16 instructions give 2 or more, and their emulation less than 1.


def allowed_precisions(recipe_version: int) -> tuple[str, ...]:
    """Models of lexatom 0.1 keep float32, and so do users who set LEXATOM_PRECISION to it."""
    wanted = os.environ.get("LEXATOM_PRECISION") or "auto"
    if wanted not in ("auto", EXACT):
        raise ValueError(f"LEXATOM_PRECISION must be auto or {EXACT}, not {wanted!r}.")
    return (EXACT,) if wanted == EXACT or recipe_version == 1 else (EXACT, GPU_HALF, CPU_HALF)


@cache
def fastest_precision(device: str) -> str:
    """A format of 16 bits if the device has instructions for it that PyTorch uses.

    A processor is timed, since its flags do not tell what a virtual machine or a build can use.
    """
    import torch

    if device == "cuda" and torch.cuda.get_device_capability() >= _TENSOR_CORES:
        return GPU_HALF
    if device != "cpu" or not has_onednn() or not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return EXACT

    def seconds(dtype: Any) -> float:
        rows = torch.ones(_TRIAL_SHAPE[:2], dtype=dtype)
        layer = linear(torch.ones(_TRIAL_SHAPE[1:]), None, dtype)
        return min(timeit.repeat(lambda: layer(rows), number=1, repeat=20))

    is_faster = seconds(torch.float32) > _WORTHWHILE_GAIN * seconds(torch.bfloat16)
    return CPU_HALF if is_faster else EXACT


def has_onednn() -> bool:
    """Whether PyTorch has oneDNN's x86 kernels, through the operators that its compiler uses."""
    import torch

    names = "_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported"
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and all(hasattr(torch.ops.mkldnn, name) for name in names)
    )


def linear(
    weight: Tensor, bias: Tensor | None, dtype: Any, device: str = "cpu", gelu: bool = False
) -> Callable[[Tensor], Tensor]:
    """``rows @ weight.T + bias`` in `dtype`, and perhaps GELU after it.

    On a processor, oneDNN's layout of the weights is made once. On AMD's its float32 product is
    also twice as fast as PyTorch's default.
    """
    import torch
    from torch.nn import functional

    weight = weight.detach().to(device, dtype)
    bias = None if bias is None else bias.detach().to(device, dtype)
    if device != "cpu" or not has_onednn():
        finish: Any = functional.gelu if gelu else torch.as_tensor
        return lambda rows: finish(functional.linear(rows.to(dtype), weight, bias))
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TRIAL_SHAPE[0])
    fused: tuple[Any, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows.to(dtype), packed, bias, *fused)
