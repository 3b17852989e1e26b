"""A real one-node Slurm cluster on the loopback interface, with its own key and configuration."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tooling import environment

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun")

# The node claims more cores than it may have, and four "GPUs" that are links to harmless devices:
# Slurm hands them out like real ones. Its job numbers are its own, since Open MPI names shared
# memory after them, and another cluster may be running.
CONFIGURATION = """
ClusterName=rowgemm
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
TmpFS={folder}
FirstJobId={ports[0]}000
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=32 Gres=gpu:4
PartitionName=cpus Nodes=ALL Default=YES
PartitionName=gpus Nodes=ALL
"""


def why_unavailable():
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing:
        return f"needs Slurm and munge: {', '.join(missing)} not found"
    return None if os.geteuid() == 0 else "slurmd needs root"


def _free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return first.getsockname()[1], second.getsockname()[1]


def _configure(folder):
    host = socket.gethostname().split(".")[0]
    text = CONFIGURATION.format(host=host, ports=_free_ports(), folder=folder)
    (folder / "slurm.conf").write_text(text)
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
    for number, device in enumerate(("null", "zero", "full", "urandom")):
        (folder / f"gpu{number}").symlink_to(f"/dev/{device}")
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))


@contextlib.contextmanager
def _daemon(words, log, env):
    with log.open("ab") as file:
        process = subprocess.Popen(words, env=env, stdout=file, stderr=file)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


def _wait_until(ready, log):
    deadline = time.monotonic() + 60
    while not ready():
        assert time.monotonic() < deadline, f"Slurm did not start:\n{log.read_text()}"
        time.sleep(0.1)


@contextlib.contextmanager
def running():
    """Yields the environment variables that lead Slurm's commands to this cluster."""
    with tempfile.TemporaryDirectory(prefix="slurm") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        _configure(folder)
        variables = {"SLURM_CONF": folder / "slurm.conf"}
        env, log = environment(variables), folder / "log"
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        # --force, because the socket's folder is private, where munged expects it open to all.
        munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(_daemon(munged, log, env))
        _wait_until((folder / "munge.socket").exists, log)
        stack.enter_context(_daemon(["slurmctld", "-D"], log, env))
        stack.enter_context(_daemon(["slurmd", "-D"], log, env))

        def node_is_idle():
            states = subprocess.run(["sinfo", "-ho%T"], env=env, capture_output=True, text=True)
            return states.stdout.strip() == "idle"

        _wait_until(node_is_idle, log)
        stack.callback(subprocess.run, ["scancel", "--user=root"], env=env, check=False)
        yield variables
