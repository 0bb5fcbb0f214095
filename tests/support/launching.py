"""Runs the launchers with the fake morphnmt, gcloud and kubectl in `launch_fakes/`."""

import contextlib
import io
import json
import logging
import os
import random
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from morphnmt.cli import main
from morphnmt.launching.signals import SignalMonitor

from support.paths import REPOSITORY_ROOT

FAKES_DIRECTORY = Path(__file__).parent / "launch_fakes"
TIMEOUT_SECONDS = 120

SPECIAL_CHARACTERS = """a  b 'c' "d" $(echo e) `echo f` $HOME $$ %j 100% * ; # ! {g} é\n  h"""
"""Text that a shell, Slurm or Kubernetes changes unless the launcher quotes it."""
SETUP_FLAG = f"--setup=export SETUP_VARIABLE={shlex.quote(SPECIAL_CHARACTERS)}  # a comment"
TPU_VM_FLAGS = ["--tpu=a", "--zone=z", "--runtime_version=r", "--poll_seconds=0"]
ONE_HOST_FLAG, TWO_HOSTS_FLAG = "--accelerator_type=v-8", "--accelerator_type=v-16"
GKE_FLAGS = ["--name=w", "--cluster=c", "--image=i"]
ONE_NODE_FLAG = "--tpu_type=v6e-4"


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS, poll_seconds=0.05):
    """Returns the first truthy result of `condition()`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s: {condition}"
        time.sleep(poll_seconds)
    return result


def create_random_faults(seed, call_names):
    """Returns faults for about half of the first 12 calls with each of `call_names`."""
    generator = random.Random(seed)
    return {
        f"{name} {index}": generator.choice(["before", "after"])
        for name in sorted(set(call_names))
        for index in range(12)
        if generator.random() < 0.5
    }


def run_fake_in_process(argv, input, env, **options):
    """Replaces `subprocess.run` for a fake tool, whose start-up would dominate a test's time."""
    streams = {"stdin": io.StringIO(input), "stdout": io.StringIO(), "stderr": io.StringIO()}
    message = 0
    with (
        mock.patch.multiple(sys, argv=[*argv], path=[str(FAKES_DIRECTORY), *sys.path], **streams),
        mock.patch.dict(os.environ, env),
    ):
        try:
            runpy.run_path(shutil.which(argv[0]))
        except SystemExit as error:
            message = error.code
        finally:
            del sys.modules["faults"]  # it has parsed this call's arguments
    return subprocess.CompletedProcess(
        argv, int(bool(message)), streams["stdout"].getvalue(), message
    )


@contextlib.contextmanager
def capture_log():
    """Yields a stream that receives the launchers' log messages."""
    logger, handler = logging.getLogger("morphnmt.launching"), logging.StreamHandler(io.StringIO())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield handler.stream
    finally:
        logger.setLevel(logging.NOTSET)
        logger.removeHandler(handler)


@contextlib.contextmanager
def isolate_process_state(directory, environment):
    """Sets the working directory and the environment, and restores them and the signal handlers."""
    with contextlib.ExitStack() as stack:
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, signal_number, signal.getsignal(signal_number))
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        stack.enter_context(contextlib.chdir(directory))
        yield


def run_launcher(directory, environment, *arguments, expected_status=0):
    """Runs `morphnmt launch` in this process, in `directory`. Returns what it prints to stdout."""
    status, stdout = 0, io.StringIO()
    with isolate_process_state(directory, environment), contextlib.redirect_stdout(stdout):
        try:
            main.run(["launch", *arguments])
        except SystemExit as error:
            status = error.code
    assert status == expected_status
    return stdout.getvalue()


class LaunchHarness:
    """Launches the fake morphnmt, and reads the state that the fakes write to `directory`.

    `launch_fakes/morphnmt` describes plans and roles, and `launch_fakes/faults.py` faults.
    """

    def __init__(self, directory, environment=os.environ, faults=None):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.delays = []
        """The nonzero sleeps of launchers in this process, which take no real time."""
        self.write_json("faults.json", faults or {})
        self._output_directory = directory / SPECIAL_CHARACTERS
        self.train_command = [
            "train",
            "--data_dir",
            f"{SPECIAL_CHARACTERS}\\n\\",
            f"--model_dir={self._output_directory}",
            f"--gin_bindings=Experiment.title={SPECIAL_CHARACTERS!r}",
        ]
        self.accelerated_train_command = ["train", "--require_accelerator", *self.train_command[1:]]
        self.experiment_command = [
            "experiment",
            "--gin_file=demo",
            f"--workdir={self._output_directory}",
        ]
        search_path = [FAKES_DIRECTORY, Path(sys.executable).parent, environment["PATH"]]
        self.environment = {
            **environment,
            "PATH": os.pathsep.join(map(str, search_path)),
            "FAKE_STATE_DIRECTORY": str(directory),
            "CUDA_VISIBLE_DEVICES": "",
            "KUBECONFIG": str(directory / "kubeconfig"),
        }
        program = shlex.join(map(str, [FAKES_DIRECTORY / "morphnmt", directory]))
        self._program_flag = f"--program={program}"

    def run_launcher(self, target, *arguments, plan=None, expected_status=0):
        """Runs the launcher in this process. Returns what it prints to stdout."""
        self.write_json("plan.json", plan or {})
        arguments = target, self._program_flag, *arguments
        with self.simulate_time():
            return run_launcher(
                self.directory, self.environment, *arguments, expected_status=expected_status
            )

    def simulate_time(self):
        """Returns a context in which the launchers append to `delays` instead of sleeping."""

        def record_delay(monitor, seconds):
            self.delays += [seconds] if seconds else []
            monitor.exit_if_interrupted()

        return mock.patch.object(SignalMonitor, "sleep", record_delay)

    @contextlib.contextmanager
    def start_script(self, target, *arguments, plan=None):
        """Yields the process of `launch/TARGET.py`, and kills it if it outlives the block."""
        self.write_json("plan.json", plan or {})
        script = REPOSITORY_ROOT / "launch" / f"{target}.py"
        with subprocess.Popen(
            [sys.executable, script, self._program_flag, *arguments],
            cwd=self.directory,
            env=self.environment,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def run_shell(self, script):
        subprocess.run(
            ["bash", "-ec", script],
            env=self.environment,
            cwd=self.directory,
            check=True,
            timeout=TIMEOUT_SECONDS,
        )

    def read_lines(self, file_name):
        path = self.directory / file_name
        return path.read_text().splitlines() if path.exists() else []

    def read_calls(self, role="main"):
        """Returns the arguments, start time and environment variables of each attempt of `role`."""
        return list(map(json.loads, self.read_lines(f"calls-{role}.jsonl")))

    def read_arguments(self, role="main"):
        return [call["arguments"] for call in self.read_calls(role)]

    def count_attempts(self, *roles):
        return [len(self.read_calls(role)) for role in roles]

    def list_checkpoints(self):
        """Returns the names of the checkpoints, which have the form ROLE-ATTEMPT."""
        return sorted(path.name for path in self._output_directory.glob("**/latest/*"))

    def read_results(self):
        """Returns the flags with which each role finished."""
        return {
            path.name: path.read_text().replace(str(self.directory), "")
            for path in self._output_directory.glob("**/result-*")
        }

    def list_tool_calls(self, *names):
        """Returns the names of the calls of fake tools, in order, optionally only `names`."""
        return [name for name in self.read_lines("tools.log") if not names or name in names]

    def list_resources(self, kind):
        """Returns the names of the "slices" or "jobsets" that exist."""
        return sorted(path.name for path in self.directory.glob(f"{kind}/*"))

    def create_slice(self, name, states="ACTIVE"):
        """Creates a slice with one host, as a user would before the launch."""
        (self.directory / "slices" / name / "0").mkdir(parents=True)
        (self.directory / "slices" / name / "states").write_text(states)

    def run_logged_command(self, log):
        """Runs the last command that `log` tells the user to run."""
        self.run_shell(log.rpartition(" run: ")[2].splitlines()[0])

    def write_json(self, file_name, value):
        (self.directory / file_name).write_text(json.dumps(value))
