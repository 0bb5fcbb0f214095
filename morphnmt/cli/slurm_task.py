"""Executes its arguments as a command line, on the current Slurm task's share of the GPUs."""

import os
import sys

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.launching.slurm_attempt import select_task_gpus

if __name__ == "__main__":
    with handle_user_errors():
        os.execvpe(sys.argv[1], sys.argv[1:], os.environ | select_task_gpus())
