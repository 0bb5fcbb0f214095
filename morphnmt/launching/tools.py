"""Runs gcloud, kubectl and Slurm's commands, and tells user errors from transient failures."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence

from morphnmt.errors import TransientError, UserError
from morphnmt.launching.subprocesses import to_exit_status

_TIMEOUT_SECONDS = 900
# These tools exit with status 1 for any failure, so only the message identifies a user error.
_SLURM_USER_ERRORS = (
    r"(?i)invalid (?!authentication)|unrecognized option|requires an argument|permission denied"
    r"|violates accounting|configuration is not available|can not be satisfied|than permitted"
)
_USER_ERRORS = {
    "gcloud": (
        r"INVALID_ARGUMENT|NOT_FOUND|PERMISSION_DENIED|UNAUTHENTICATED|does not have permission"
        r'|code=40[0134]\b|"code": (3|5|7|16)\b|unrecognized arguments|\) argument |Invalid value'
        r"|required property|an active account|Reauthentication|invalid_grant"
    ),
    "kubectl": (
        r"\((BadRequest|Forbidden|Invalid|NotFound)\)|is invalid|denied the request"
        r"|doesn't have a resource type|no matches for kind|gke-gcloud-auth-plugin not found"
    ),
    "sbatch": _SLURM_USER_ERRORS,
    "scontrol": _SLURM_USER_ERRORS,
    "squeue": _SLURM_USER_ERRORS,
}


def run_tool(
    argv: Sequence[str], stdin: str = "", environment: Mapping[str, str] | None = None
) -> str:
    """Returns the standard output of `argv`, run with the additional variables in `environment`.

    The process runs in a new session, so it does not receive the terminal's SIGINT.

    Raises:
        UserError: The tool is missing, or it rejected the arguments or the credentials.
        TransientError: It failed for another reason. The call may have taken effect.
    """
    tool = argv[0]
    try:
        result = subprocess.run(
            argv,
            input=stdin,
            env={**os.environ, **(environment or {})},
            capture_output=True,
            text=True,
            errors="surrogateescape",
            start_new_session=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError as error:
        raise UserError(f"this target needs {tool}, which is not on PATH") from error
    except subprocess.TimeoutExpired as error:
        raise TransientError(f"{tool} timed out after {_TIMEOUT_SECONDS} seconds") from error
    if status := to_exit_status(result.returncode):
        error_type = UserError if re.search(_USER_ERRORS[tool], result.stderr) else TransientError
        raise error_type(f"{tool} failed with status {status}: {' '.join(result.stderr.split())}")
    return result.stdout
