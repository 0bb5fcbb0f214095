"""A private single-node Slurm cluster on the loopback interface."""

import contextlib
import getpass
import os
import secrets
import shutil
import socket
import subprocess

from morphnmt.launching.subprocesses import find_free_port

from support.launching import TIMEOUT_SECONDS, wait_until

JOB_TIMEOUT_SECONDS = 800

_SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_SLURM_INSTALLED = all(
    shutil.which(name, path=_SEARCH_PATH) for name in ("munged", "slurmctld", "slurmd", "sbatch")
)

# CPUs may exceed the machine's cores, so that mostly idle jobs run in parallel.
# A requeued job is delayed by cred_expire seconds, whose default is 120.
# MessageTimeout and BatchStartTimeout are raised for loaded machines.
_CONFIG_TEMPLATE = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.socket,cred_expire=10
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
BatchStartTimeout=120
KillWait=120
MinJobAge=3600
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=localhost Default=YES
"""


class SlurmCluster:
    """Runs Slurm's client commands against the cluster that `config_path` describes."""

    def __init__(self, config_path):
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("SLURM")
        }
        self.environment = inherited | {"SLURM_CONF": str(config_path), "PATH": _SEARCH_PATH}

    def run_tool(self, *argv):
        return subprocess.check_output(
            argv, env=self.environment, text=True, timeout=TIMEOUT_SECONDS
        ).strip()

    def get_job_states(self, job_id):
        """Returns the state of the job, or those of the array's tasks, sorted."""
        output = self.run_tool("squeue", "-h", "--states=all", "--format=%T", f"--jobs={job_id}")
        return sorted(output.split())

    def get_final_states(self, job_id):
        """Returns the job's states if all of them are final, or else an empty list."""
        states = self.get_job_states(job_id)
        return [] if {"PENDING", "RUNNING", "COMPLETING"}.intersection(states) else states

    def wait_for_job(self, job_id):
        """Returns the job's final states."""
        return wait_until(lambda: self.get_final_states(job_id), JOB_TIMEOUT_SECONDS, 0.5)


@contextlib.contextmanager
def start_cluster(directory):
    """Yields a running cluster whose files are in `directory`, and then stops its daemons."""
    config_path, key_path = directory / "slurm.conf", directory / "munge.key"
    socket_path = directory / "munge.socket"
    config_path.write_text(
        _CONFIG_TEMPLATE.format(
            directory=directory,
            host=socket.gethostname().split(".")[0],
            ports=(find_free_port(), find_free_port()),
            user=getpass.getuser(),
        )
    )
    key_path.touch(0o600)
    key_path.write_bytes(secrets.token_bytes(128))
    cluster = SlurmCluster(config_path)
    with contextlib.ExitStack() as stack:

        def start_daemon(*argv):
            log = stack.enter_context((directory / f"{argv[0]}.log").open("w"))
            daemon = subprocess.Popen(argv, env=cluster.environment, stdout=log, stderr=log)
            stack.callback(_stop_daemon, daemon)

        file_flags = [f"--{name}-file={directory}/munge.{name}" for name in ("key", "pid", "seed")]
        start_daemon("munged", "--foreground", "--force", f"--socket={socket_path}", *file_flags)
        wait_until(socket_path.exists)
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D", "-N", "localhost")
        wait_until(
            lambda: cluster.run_tool("sinfo", "-h", "--format=%T") == "idle", poll_seconds=0.5
        )
        try:
            yield cluster
        finally:
            cluster.run_tool("scancel", "--partition=all")
            wait_until(lambda: not cluster.run_tool("squeue", "-h"), JOB_TIMEOUT_SECONDS, 0.5)


def _stop_daemon(daemon):
    daemon.terminate()
    try:
        daemon.wait(TIMEOUT_SECONDS)
    finally:
        daemon.kill()
