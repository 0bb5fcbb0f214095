import pytest

from morphnmt import UserError
from morphnmt.training.job import ClusterConfig


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("localhost:1234",), "must be set together"),
        ((None, 2, 0), "must be set together"),
        (("localhost", 2, 0), "must be HOST:PORT, not 'localhost'"),
        (("localhost:1234", 0, 0), "invalid --processes=0"),
        (("localhost:1234", 2, -1), "invalid --process_index=-1"),
        (("localhost:1234", 2, 2), "--process_index=2 must be less than --processes=2"),
    ],
)
def test_inconsistent_cluster_config_is_rejected(arguments, message):
    with pytest.raises(UserError, match=message):
        ClusterConfig(*arguments)
