import jax
import pytest
from tensorboardX import RecordWriter
from tensorboardX.proto.event_pb2 import Event

from morphnmt.experiments.model_statistics import count_parameters, read_training_seconds
from morphnmt.models.directory import ModelDirectory

from support.paths import FORMAT_2_DIRECTORY


def write_events(directory, wall_times):
    path = directory / "tensorboard" / f"events.out.tfevents.{wall_times[0]}"
    path.parent.mkdir(exist_ok=True)
    writer = RecordWriter(str(path))
    for step, wall_time in enumerate(wall_times):
        writer.write(Event(wall_time=wall_time, step=step).SerializeToString())
    writer.close()
    return path


@pytest.mark.parametrize("lost_byte_count", [1, 10, 20])
def test_training_time_sums_the_runs_without_the_pauses(tmp_path, lost_byte_count):
    assert read_training_seconds(tmp_path) is None
    killed_run = write_events(tmp_path, [100.0, 130.0, 160.0])
    killed_run.write_bytes(killed_run.read_bytes()[:-lost_byte_count])
    write_events(tmp_path, [1000.0, 1012.5])
    assert read_training_seconds(tmp_path) == 42.5


def test_parameter_count_is_the_size_of_the_stored_weights():
    path = FORMAT_2_DIRECTORY / "gru"
    weights = ModelDirectory.open(path).load_best_weights()
    assert count_parameters(path) == sum(x.size for x in jax.tree.leaves(weights))
