import ipaddress
import os
import socket
from dataclasses import dataclass

import psutil
import pytest
import ray
from dazoo_plugin_ray.connection import connected
from dazoo_plugin_ray.launcher import RayLauncher

from dazoo_core import DazooError, bench


@dataclass(frozen=True)
class Needs:
    device: str = "auto"
    procs: int = 1
    cpus: int = 1


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 32)  # or Ray would save one in the home folder


@pytest.mark.parametrize(
    ("options", "job", "node", "demand"),
    [
        ({}, Needs(), {"CPU": 8}, (1, 0)),
        ({}, Needs(cpus=32), {"CPU": 8}, (8, 0)),
        ({}, Needs(procs=2, cpus=32), {"CPU": 8, "GPU": 4}, (2, 2)),
        ({}, Needs(), {"CPU": 8, "GPU": 1, "accelerator_type:M2-Pro": 1}, (1, 0)),
        ({}, Needs(), {"CPU": 8, "GPU": 1, "accelerator_type:M60": 1}, (1, 1)),
        ({}, Needs("cpu", cpus=4), {"CPU": 8, "GPU": 4}, (4, 0)),
        ({"gpus": "0.25", "cpus": "3"}, Needs(), {"CPU": 8, "GPU": 4}, (3, 0.25)),
    ],
)
def test_what_a_worker_asks_for(options, job, node, demand):
    assert tuple(RayLauncher(**options)._demand([job], [node]).values()) == demand


def test_an_address_where_nothing_answers_is_refused_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "127.0.0.1", "127.0.0.1:port"):
            with pytest.raises(DazooError, match="No Ray answers"), connected(address):
                pass


def test_an_unknown_option_is_refused(tmp_path):
    from dazoo_core.testing import toy_dataset

    with pytest.raises(DazooError, match="Did you mean 'address'"):
        bench(data=toy_dataset(), methods="source-only", out=tmp_path, launcher="ray", launcher_options="adress=x")


@pytest.mark.slow
def test_a_local_ray_is_private_outlasts_bad_jobs_and_leaves_no_process(tmp_path):
    class Job:  # defined here, so that it travels by value
        device, procs, cpus = "cpu", 1, 1

        def __init__(self, dies):
            self.dies = dies

        def __call__(self, workspace):
            return os._exit(1) if self.dies else ("done", "")

    before, jobs = set(psutil.Process().children(recursive=True)), [Job(True), Job(False)]
    with RayLauncher(retries=1).session(1, tmp_path) as run:
        outcomes = dict(run(jobs))
        started = set(psutil.Process().children(recursive=True)) - before
        sockets = [own for own in psutil.net_connections() if own.pid in {process.pid for process in started}]
        commands = [" ".join(own.info["cmdline"] or ()) for own in psutil.process_iter(["cmdline"]) if own in started]
        jobs[1].device, jobs[1].procs = "cuda", 1000
        with pytest.raises(DazooError, match=r"No machine of this Ray has .* 1000 GPUs"):
            run(jobs[1:])
    assert outcomes[jobs[1]] == ("done", "")
    assert outcomes[jobs[0]][0] == "failed" and "ended 2 times" in outcomes[jobs[0]][1]
    assert sockets and all(ipaddress.ip_address(own.laddr.ip.removeprefix("::ffff:")).is_loopback for own in sockets)
    assert not any("dashboard.py" in command for command in commands)
    assert not ray.is_initialized()
    assert all(own.status() == psutil.STATUS_ZOMBIE for own in psutil.wait_procs(started, timeout=20)[1])
