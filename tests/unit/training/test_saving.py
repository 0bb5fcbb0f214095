import threading

import numpy as np
import pytest

from morphnmt.formats.checkpoints import CheckpointStore
from morphnmt.training.saving import BackgroundSaver, call_after_saving


def test_error_in_the_block_does_not_discard_the_pending_save(tmp_path):
    store = CheckpointStore(tmp_path)
    with pytest.raises(ZeroDivisionError), BackgroundSaver(store, 2) as saver:
        saver.start_save(1, {"value": np.ones(2)}, lambda: None)
        raise ZeroDivisionError
    assert store.list_steps() == [1]


def test_interrupt_does_not_wait_and_the_callback_follows_the_save(tmp_path):
    store, may_save, is_released = CheckpointStore(tmp_path), threading.Event(), threading.Event()
    with pytest.raises(KeyboardInterrupt), BackgroundSaver(store, 2) as saver:
        saver.start_save(1, {"value": np.ones(2)}, lambda: may_save.wait(60))
        raise KeyboardInterrupt
    call_after_saving(is_released.set)
    assert not is_released.is_set()
    may_save.set()
    assert is_released.wait(60) and store.list_steps() == [1]
