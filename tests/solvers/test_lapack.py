import numpy as np
import pytest
from numpy.testing import assert_allclose

from lexatom.solvers.lapack import invert_factor


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [0, 1, 70])
def test_it_inverts_the_upper_cholesky_factor(dtype, size):
    rows = np.random.default_rng(0).normal(size=(200, size))
    expected = np.linalg.inv(np.linalg.cholesky(rows.T @ rows, upper=True))
    found = invert_factor((rows.T @ rows).astype(dtype))
    assert found.dtype == dtype
    assert_allclose(found, expected, atol=1e-6)


def test_it_refuses_what_it_cannot_factor():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        invert_factor(np.diag([1.0, -1.0]))
    with pytest.raises(ValueError, match="square and in C order"):
        invert_factor(np.eye(4)[::2, ::2])
