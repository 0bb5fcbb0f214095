import pytest

from morphnmt import UserError
from morphnmt.training.recipe import Parallelism, Recipe


def test_learning_rate_warms_up_then_decays_linearly_to_zero():
    recipe = Recipe(epochs=10, learning_rate=1, warmup_steps=9, decay_fraction=0.5)
    steps_and_epochs = [(0, 0), (4, 0.1), (9, 0.2), (500, 5), (750, 7.5), (1000, 10)]
    actual = [recipe.get_learning_rate(step, epoch) for step, epoch in steps_and_epochs]
    assert actual == [0.1, 0.5, 1, 1, 0.5, 0]


def test_warmup_ends_after_a_quarter_of_the_epochs_at_the_latest():
    recipe = Recipe(epochs=4, learning_rate=1, warmup_steps=1000, decay_fraction=0)
    assert [recipe.get_learning_rate(10, epoch) for epoch in (0.5, 1)] == [0.5, 1]


def test_data_axis_takes_the_remaining_devices():
    assert Parallelism().get_mesh_shape(8) == (8, 1, 1)
    assert Parallelism(fsdp=2, tensor=2).get_mesh_shape(8) == (2, 2, 2)
    assert Parallelism(fsdp=None, tensor=2).get_mesh_shape(8) == (1, 4, 2)
    with pytest.raises(UserError, match="3 × 1, which does not divide the number of devices, 8"):
        Parallelism(fsdp=3).get_mesh_shape(8)
