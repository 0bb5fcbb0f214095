"""Atomic writes of small files, JSON, and content hashes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from morphnmt import storage
from morphnmt.errors import UserError


def write_file(path: Path, content: bytes) -> None:
    """Replaces `path` with `content` atomically."""
    with storage.get_file_system(path).write_atomically(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    """Replaces `path` with `content` as indented JSON, atomically."""
    write_file(path, (json.dumps(content, ensure_ascii=False, indent=1) + "\n").encode())


def read_file(path: Path) -> bytes:
    """Returns the content of `path`, or raises `UserError` if it does not exist."""
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise UserError(f"{path} is missing") from error


def read_verified_file(path: Path, expected_checksum: str, digit_count: int = 64) -> bytes:
    """Returns `read_file(path)` if `digit_count` digits of its SHA-256 are as expected."""
    content = read_file(path)
    if (checksum := hashlib.sha256(content).hexdigest()[:digit_count]) != expected_checksum:
        raise UserError(
            f"{path} is corrupt: it has the SHA-256 {checksum}, expected {expected_checksum}"
        )
    return content


def read_json(path: Path) -> Any:
    """Returns the parsed content of `path`, or raises `UserError` if it is not valid JSON."""
    try:
        return json.loads(read_file(path))
    except ValueError as error:
        raise UserError(f"{path} is corrupt: {error}") from error


def compute_fingerprint(content: Any) -> str:
    """Returns 16 hexadecimal digits of the SHA-256 of `content` as canonical JSON."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def compute_checksum(path: Path) -> str:
    """Returns the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
