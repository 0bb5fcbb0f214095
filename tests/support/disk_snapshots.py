"""Records every state in which a kill could leave a local directory."""

import contextlib
import os


def prepend_call(function, action):
    """Returns a function that calls `action()` and then `function`."""

    def wrapper(*arguments, **keywords):
        action()
        return function(*arguments, **keywords)

    return wrapper


@contextlib.contextmanager
def record_snapshots(monkeypatch, root):
    """Yields a list that receives a snapshot of `root` before each file system operation."""
    snapshots = []

    def take_snapshot():
        paths = sorted(root.rglob("*"))
        snapshot = {x.relative_to(root): None if x.is_dir() else x.read_bytes() for x in paths}
        if snapshot not in snapshots:
            snapshots.append(snapshot)

    with monkeypatch.context() as patch:
        for name in ("mkdir", "rmdir", "unlink", "rename", "replace", "fsync"):
            patch.setattr(os, name, prepend_call(getattr(os, name), take_snapshot))
        yield snapshots
    take_snapshot()


def restore_snapshot(snapshot, root):
    """Writes `snapshot` into the new directory `root`, and returns `root`."""
    root.mkdir()
    for name, content in snapshot.items():
        (root / name).mkdir() if content is None else (root / name).write_bytes(content)
    return root
