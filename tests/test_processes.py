"""One run on several processes and nodes. test_conformance compares two processes with one for every method."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from dazoo_plugin_parallel import gradients
from dazoo_plugin_parallel.messages import inherited_environment
from dazoo_plugin_parallel.ranks import check_devices, run_on_processes

from dazoo_core import DazooError, read_result, train
from dazoo_core.testing import first_difference


@pytest.mark.slow
def test_two_torchrun_agents_agree_with_one_process(quick, orders, tmp_path):
    options = quick | {"method": "fragile", "precision": "fp64", "threads": 1}
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", "--local-addr=127.0.0.1"]
    dazoo = ["--no-python", Path(sys.executable).with_name("dazoo"), "train", options["data"], "--freeze-bn"]
    dazoo += [f"--{key}={value}" for key, value in options.items() if key != "data"]
    environment = (
        os.environ | inherited_environment() | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    )
    agents = [subprocess.Popen([*command, f"--node-rank={node}", *dazoo], env=environment) for node in (0, 1)]
    try:
        assert [agent.wait(300) for agent in agents] == [0, 0]
    finally:
        for agent in agents:
            agent.terminate()
    one = train(**options | {"out": tmp_path / "one"}, freeze_bn=True)
    two = read_result(options["out"])
    assert first_difference(options["out"], tmp_path / "one", 1e-8) is None
    assert (two.scores, two.counts, two.selection) == (one.scores, one.counts, one.selection)
    assert (options["out"] / "predictions.csv").read_text() == (tmp_path / "one" / "predictions.csv").read_text()


_THREADS_AT_EXIT = """
import atexit, pathlib, torch
atexit.register(lambda: print(*(name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm"))))
from dazoo_core.training.distributed import from_every_process
from dazoo_plugin_parallel.group import process_group
with process_group(torch.device("cpu"), {place!r}):
    torch.optim.SGD([torch.zeros(1)]).step()
    from_every_process(None)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_no_communication_thread_is_left_to_abort_an_exiting_process(tmp_path):
    command = [sys.executable, "-c", _THREADS_AT_EXIT.format(place=str(tmp_path / "group"))]
    shared = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen(command, env=shared | {"RANK": own}, stdout=subprocess.PIPE, text=True) for own in "01"]
    for process in ranks:
        threads = process.communicate(timeout=300)[0]
        assert process.returncode == 0
        assert "python" in threads
        assert "gloo" not in threads


@pytest.mark.slow
def test_gradients_leave_during_the_backward_pass_and_are_averaged():
    def backward():
        events, reduce = [], torch.distributed.all_reduce
        first, last, unused = (torch.full((4,), number, requires_grad=True) for number in (2.0, 3.0, 5.0))
        hidden = first * (1 + 2 * torch.distributed.get_rank())
        hidden.register_hook(lambda _: events.append("backward"))

        def send(*arguments, **options):
            events.append("send")
            return reduce(*arguments, **options)

        with (
            mock.patch.object(gradients, "_BUCKET_BYTES", 16),
            mock.patch.object(torch.distributed, "all_reduce", send),
            gradients.averaged_gradients([first, last, unused]),
        ):
            (hidden * last).sum().backward()
        return events, first.grad[0].item(), last.grad[0].item(), unused.grad

    assert run_on_processes(backward, 2) == [(["send", "backward", "send"], 6, 4, None)] * 2


def test_processes_cannot_share_a_gpu(monkeypatch):
    with pytest.raises(DazooError, match="cannot share the device 'cuda:0'"):
        check_devices("cuda:0", 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(DazooError, match="Use --procs 2"):
        check_devices("auto", 4)
