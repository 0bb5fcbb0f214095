"""`map_live_rows`, against the function applied to all rows."""

import jax
import jax.numpy as jnp
import numpy as np

from morphnmt.ops.compaction import map_live_rows
from morphnmt.ops.platform import ComputeConfig

from support.arrays import create_random_arrays


def test_live_rows_equal_the_reference_and_take_the_smallest_capacity():
    x_BKD, kernel_DF = create_random_arrays((14, 5, 8), (8, 3))

    def project_and_count_rows(x):
        return x @ kernel_DF, jnp.full(x.shape[:-1], x.size // 8)

    map_rows = jax.jit(lambda x, y: map_live_rows(project_and_count_rows, x, y, ComputeConfig()))
    rng = np.random.default_rng(0)
    for live_count, capacity in [
        (0, 16),
        (1, 16),
        (16, 16),
        (17, 32),
        (64, 64),
        (65, 70),
        (70, 70),
    ]:
        is_live_BK = rng.permutation(70).reshape(14, 5) < live_count
        actual_BKF, row_counts_BK = jax.device_get(map_rows(x_BKD, is_live_BK))
        assert np.isfinite(actual_BKF).all() and (row_counts_BK == capacity).all()
        expected_BKF = x_BKD @ kernel_DF
        np.testing.assert_allclose(actual_BKF[is_live_BK], expected_BKF[is_live_BK], atol=1e-5)
