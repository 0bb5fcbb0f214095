"""System tests start clusters, build wheels and train on real corpora, so they need more time."""

from pathlib import Path

import pytest

_TIMEOUT_SECONDS = 900


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(_TIMEOUT_SECONDS))
