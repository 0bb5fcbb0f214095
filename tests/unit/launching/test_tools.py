"""The classification of a tool's failures."""

import pytest

from morphnmt.errors import TransientError, UserError
from morphnmt.launching import tools


@pytest.fixture
def install_tool(tmp_path, monkeypatch):
    """Returns a function that creates a shell script in the only directory on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def write_script(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write_script


@pytest.mark.parametrize(
    ("tool", "message", "expected"),
    [
        ("gcloud", "[me] does not have permission to access projects [p]", UserError),
        ("gcloud", "ResponseError: code=403, message=Kubernetes Engine API is disabled", UserError),
        ("gcloud", "You do not currently have an active account selected.", UserError),
        ("gcloud", "ResponseError: code=503, message=Try again", TransientError),
        ("gcloud", '{"code": 8, "message": "There is no more capacity"}', TransientError),
        ("gcloud", "A problem refreshing your current auth tokens: timed out", TransientError),
        ("kubectl", "Error from server (Forbidden): jobsets is forbidden", UserError),
        ("kubectl", "Error from server (InternalError): failed calling webhook", TransientError),
        ("sbatch", "Requested node configuration is not available", UserError),
        ("sbatch", "Unable to contact slurm controller (connect failure)", TransientError),
        ("squeue", "Invalid authentication credential", TransientError),
    ],
)
def test_message_determines_the_error_type(install_tool, tool, message, expected):
    install_tool(tool, 'echo "$1" >&2; exit 1')
    with pytest.raises(expected) as error:
        tools.run_tool([tool, message])
    assert str(error.value) == f"{tool} failed with status 1: {message}"


@pytest.mark.usefixtures("install_tool")
def test_missing_tool_is_a_user_error():
    with pytest.raises(UserError, match="needs kubectl, which is not on PATH"):
        tools.run_tool(["kubectl"])


def test_timeout_is_transient(install_tool, monkeypatch):
    install_tool("squeue", "exec /bin/sleep 600")
    monkeypatch.setattr(tools, "_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(TransientError, match="squeue timed out"):
        tools.run_tool(["squeue"])
