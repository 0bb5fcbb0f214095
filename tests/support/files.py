"""Writes test inputs, and reads the files that commands write."""

import json


def write_lines(path, lines):
    """Writes `lines` to `path` as UTF-8, each terminated by LF, and returns `path`."""
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_corpus(directory, train, dev):
    """Writes the pairs, and returns the flags with which prepare reads them."""
    directory.mkdir(parents=True, exist_ok=True)
    flags = {"source_lang": "en", "target_lang": "de"}
    for name, pairs in (("train", train), ("dev", dev)):
        for index, side in enumerate(("source", "target")):
            lines = [pair[index] for pair in pairs]
            flags[f"{name}_{side}"] = write_lines(directory / f"{name}.{side}", lines)
    return flags


def read_directory(directory):
    """Returns the bytes of each file under `directory`, by relative path."""
    files = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def read_dropped_pairs(directory):
    """Returns the records in the `dropped.jsonl` of the data directory `directory`."""
    return list(map(json.loads, (directory / "dropped.jsonl").read_bytes().splitlines()))


def read_metric(directory, name):
    """Returns the values of the metric `name` by step."""
    records = map(json.loads, (directory / "metrics.jsonl").read_text().splitlines())
    return {record["step"]: record[name] for record in records if name in record}


def read_checkpoint(directory, step):
    """Returns the restored checkpoint of `step` in the model directory `directory`."""
    import orbax.checkpoint as ocp

    with ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.restore(directory / "checkpoints" / "latest" / str(step))
