"""One grid gives one table, wherever its cells run and whatever dies on the way."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from dazoo_plugin_parallel.jobs import worker_environment

from dazoo_core import DazooError, bench, read_cells

slow = pytest.mark.slow

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""
SLURM_DAEMONS = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm resolves no name where 127.0.0.1 is the only address
mungekey --keyfile=munge.key
munged --force --socket=$PWD/munge.socket --key-file=$PWD/munge.key --pid-file=$PWD/munge.pid \
    --log-file=$PWD/munge.log --seed-file=$PWD/munge.seed
touch ready
slurmctld -D & slurmd -D & wait
"""


@pytest.fixture(scope="module")
def slurm():
    """A real one-node Slurm, with a network and processes of its own."""
    pytest.importorskip("dazoo_plugin_slurm")
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip"))):
        pytest.skip("needs Debian's slurmctld, slurmd, slurm-client and munge")
    apart = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*apart, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs root")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, host=os.uname().nodename.split(".")[0]))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        with (folder / "log").open("w") as log:
            daemons = subprocess.Popen([*apart, "sh", "-ec", SLURM_DAEMONS], cwd=folder, stdout=log, stderr=log)
        try:
            (folder / "bin").mkdir()
            for command in ("sbatch", "squeue", "sinfo", "scancel"):
                inside = f'nsenter --net=/proc/{daemons.pid}/ns/net {shlex.quote(shutil.which(command))} "$@"'
                (folder / "bin" / command).write_text(f"#!/bin/sh\nexec {inside}\n")
                (folder / "bin" / command).chmod(0o755)
            patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
            deadline = time.monotonic() + 120
            while not (folder / "ready").exists() or subprocess.getoutput("sinfo -h -o %t") != "idle":
                assert time.monotonic() < deadline and daemons.poll() is None, (folder / "log").read_text()
                time.sleep(0.2)
            yield
        finally:
            daemons.kill()
            daemons.wait()


@pytest.fixture
def options(grid, orders, request, monkeypatch):
    """A grid for the launcher that the test names."""
    launcher, _, own = request.param.partition(" ")
    if launcher != "local":
        pytest.importorskip(f"dazoo_plugin_{launcher}")
    if launcher == "slurm" and "cluster=local" not in own:
        request.getfixturevalue("slurm")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())  # or Ray would save one in the home folder
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return grid | {"methods": "fragile", "jobs": 2, "launcher": launcher, "launcher_options": own}


def serially(options, **changes):
    return bench(**options | {"jobs": 1, "launcher": "local", "launcher_options": None} | changes)


@pytest.mark.parametrize(
    "options",
    ["local", *(pytest.param(name, marks=slow) for name in ("ray", "slurm", "slurm cluster=local"))],
    indirect=True,
)
def test_the_values_are_those_of_a_serial_grid_though_a_worker_is_killed(options, orders, start, grid_values, tmp_path):
    options |= {"methods": "source-only,fragile", "seeds": "0,1", "select": "auto", "checkpoint_seconds": 0, "steps": 8}
    serially(options, out=tmp_path / "serial")
    (orders / "die-0").touch()
    status, said = start("bench", **options).ended()
    assert status == 0, said
    assert grid_values(options["out"]) == grid_values(tmp_path / "serial")
    assert sorted(cell.record["resumed_from"] for cell in read_cells(options["out"])) == [0] * 7 + [3]
    assert not list(options["out"].rglob("*.pkl"))


@slow
@pytest.mark.parametrize("options", ["ray", "slurm time=30,comment=a b"], indirect=True)
def test_sigterm_saves_the_cells_that_run_elsewhere(options, orders, start):
    options |= {"tasks": "red:green", "steps": 200}
    (orders / "dawdle").touch()
    command = start("bench", **options)
    command.wait_for(lambda: list(orders.glob("*.pid")))
    os.kill(command.pid, signal.SIGTERM)
    status, said = command.ended()
    assert (status, "Traceback" in said) == (130, False), said
    (orders / "dawdle").unlink()
    assert serially(options)[0].record["resumed_from"] > 3


@slow
@pytest.mark.parametrize("options", ["slurm"], indirect=True)
def test_slurm_goes_on_after_a_time_limit_s_warning(options, orders, start):
    (orders / "dawdle").touch()
    command = start("bench", **options | {"tasks": "red:green", "steps": 200})
    command.wait_for(lambda: list(orders.glob("*.pid")))
    subprocess.run(["scancel", "--signal=TERM", subprocess.getoutput("squeue -h -o %i")], check=True)
    command.wait_for(lambda: list(options["out"].glob("runs/*/checkpoint.safetensors")))
    (orders / "dawdle").unlink()
    assert command.ended()[0] == 0
    assert read_cells(options["out"])[0].record["resumed_from"] > 3


@slow
@pytest.mark.parametrize("options", ["slurm"], indirect=True)
@pytest.mark.parametrize(("given", "said"), [("partition=none", "no partition 'none'"), ("colour=red", "--colour=red")])
def test_slurm_s_refusal_is_one_message(options, given, said):
    with pytest.raises(DazooError, match=said):
        bench(**options | {"launcher_options": given})


@slow
def test_a_script_s_own_method_runs_in_new_processes_and_is_not_run_twice(grid, tmp_path):
    script = f"""
import torch.nn.functional as F
from dazoo_core import Method, MethodConfig, bench
WEIGHTS = {{"source": 0.5}}

class Own(Method):
    config: MethodConfig
    smoothing = 0.1

    def step(self, batch, ctx):
        loss = F.cross_entropy(self(batch.source.inputs), batch.source.labels, label_smoothing=self.smoothing)
        yield {{"source": WEIGHTS["source"] * loss}}

options = { {key: str(value) for key, value in grid.items()} } | dict(methods=[Own], seeds="0,1", jobs=2)
first, second = bench(**options), bench(**options)
assert [cell.status for cell in first] == ["done"] * 4 and first == second
"""
    (tmp_path / "script.py").write_text(script)
    ended = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    assert "4 of 4 cells are already done" in ended.stderr


def test_local_workers_take_the_visible_gpus_in_turn(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5, 6,7")
    assert [worker_environment(at, 4, 2)["CUDA_VISIBLE_DEVICES"] for at in range(3)] == ["4,5", "6,7", "4,5"]
