import numpy as np

from morphnmt.ops.quantization import quantize_rows

from support.arrays import create_random_arrays


def test_quantized_rows_use_the_full_range_and_round_to_nearest():
    (x,) = create_random_arrays((4, 32))
    values, scales = quantize_rows(x, np, max_value=63)
    assert values.dtype == np.int8
    assert abs(values).max(axis=1).tolist() == [63] * 4
    assert (abs(values * scales - x) <= 0.5001 * scales).all()
