"""LAPACK without the GIL. SciPy's Python wrappers hold it, so threads would take turns."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from lexatom.types import Floats

_PREFIXES = {np.float32: "s", np.float64: "d"}


def invert_factor(matrix: Floats) -> Floats:
    """Turn a C-ordered, positive definite matrix into the inverse of its upper Cholesky factor."""
    if not matrix.flags.c_contiguous or matrix.shape != (len(matrix),) * 2:
        raise ValueError("The matrix must be square and in C order.")
    size, failure = ctypes.c_int(len(matrix)), ctypes.c_int(0)
    stride, prefix = ctypes.c_int(max(len(matrix), 1)), _PREFIXES[matrix.dtype.type]
    common = ctypes.byref(size), matrix.ctypes, ctypes.byref(stride), ctypes.byref(failure)
    # LAPACK sees the transpose, so its lower triangle is our upper one.
    for name, options in (("potrf", (b"L",)), ("trtri", (b"L", b"N"))):
        _routine(prefix + name, len(options) + len(common))(*options, *common)
        if failure.value:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
    np.copyto(matrix, 0, where=np.tri(len(matrix), k=-1, dtype=bool))
    return matrix


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
