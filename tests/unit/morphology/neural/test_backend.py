"""The fixed-point arithmetic of inference."""

import numpy as np

from morphnmt.morphology.analyzers.neural.backend import INFERENCE, MAX_ACTIVATION, MAX_WEIGHT_STEPS


def test_product_at_the_limits_equals_integer_arithmetic():
    rng = np.random.default_rng(0)
    x = rng.uniform(MAX_ACTIVATION - 1, MAX_ACTIVATION, (37, 256)).astype(np.float32)
    steps = rng.integers(MAX_WEIGHT_STEPS - 10, MAX_WEIGHT_STEPS + 1, (256, 19))
    expected = np.rint(x * 64).astype(np.int64) @ steps
    actual = INFERENCE.multiply(x, np.float32(steps / 128))
    assert (actual.astype(np.float64) * 64 * 128 == expected).all()


def test_reverse_scan_returns_outputs_in_input_order():
    def add_input(total, inputs):
        return total + inputs[0], total + inputs[0]

    assert INFERENCE.scan(add_input, 0, [np.array([1, 2, 4])], True).tolist() == [7, 6, 4]
    assert INFERENCE.scan(add_input, 0, [np.array([1, 2, 4])], False).tolist() == [1, 3, 7]
