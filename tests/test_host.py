"""dazoo as a guest: in another program's process, and on systems that lack what it would like to use."""

import errno
import json
import os
import subprocess
import sys
import tempfile

import pytest
import torch
from dazoo_plugin_parallel.group import process_group
from torch import nn

from dazoo_core import DazooError, files, train
from dazoo_core.plugins import extension

_LIBRARY_CALLS = """
import ctypes, gc, json, os, signal, sys, warnings
import torch
import dazoo_core

def state():
    matmul = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    return {
        "environment": dict(os.environ),
        "filters": list(map(repr, warnings.filters)),
        "precision": [torch.get_float32_matmul_precision(), *(backend.fp32_precision for backend in matmul)],
        "cudnn": [torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32],
        "threads": torch.get_num_threads(),
        "collector": gc.get_threshold(),
        "signals": [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
        "allocator": list(allocator_calls),
    }

def watch(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] == "mallopt":
        allocator_calls.append(arguments[1])

allocator_calls = []
sys.addaudithook(watch)
before = state()
data, out = sys.argv[1:]
small = {"data": data, "size": 32, "steps": 2, "batch": 4, "device": "cpu"}
dazoo_core.train(**small, source="red", target="green", backbone="test_resnet@random", out=out + "/run")
dazoo_core.bench(**small, methods="source-only", tasks="red:blue", backbones="digit-net", tune="head", out=out + "/g")
dazoo_core.predict(out + "/run", data + "/blue")
print(json.dumps([before, state()]))
"""


def test_library_calls_leave_the_process_as_it_was(toy_folder, tmp_path):
    # In a new process, since the first call is the one that imports libraries.
    fresh = {name: value for name, value in os.environ.items() if not name.startswith("TORCHINDUCTOR")}
    command = [sys.executable, "-c", _LIBRARY_CALLS, toy_folder, tmp_path]
    ended = subprocess.run(command, env=fresh, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    before, after = json.loads(ended.stdout)
    assert after == before


@pytest.fixture
def no_flock(monkeypatch):
    """A file system without locks, as Lustre can be mounted."""

    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setattr(files, "_LEASE_SECONDS", 0.3)


def test_without_flock_a_living_holder_keeps_its_lock_and_a_killed_one_loses_it(no_flock, tmp_path):
    with files.locked(tmp_path / "lock"):
        marker = (tmp_path / "lock.lease").read_bytes()
        with pytest.raises(TimeoutError):
            files.locked(tmp_path / "lock", seconds=0.3)
    (tmp_path / "lock.lease").write_bytes(marker)  # what a kill leaves
    with files.locked(tmp_path / "lock", seconds=5):
        assert (tmp_path / "lock.lease").read_bytes() != marker


def test_without_flock_a_run_still_fills_the_cache(no_flock, quick, tmp_path, monkeypatch):
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "cache"))
    assert train(**quick | {"steps": 1}).scores["green"]
    assert list(tmp_path.glob("cache/*/*.safetensors"))
    assert not list(tmp_path.rglob("*.lease"))


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_gpus_talk_through_gloo_where_there_is_no_nccl(monkeypatch, tmp_path, has_nccl, backend):
    def join(backend, **_):
        raise DazooError(backend)

    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", join)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    with pytest.raises(DazooError, match=backend), process_group(torch.device("cuda"), str(tmp_path / "g")):
        pass


@pytest.mark.slow
def test_processes_meet_in_a_temporary_folder_with_a_space_and_an_accent(tmp_path, monkeypatch):
    (folder := tmp_path / "José Smith").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert extension("run_on_processes")(torch.distributed.get_rank, 2) == [0, 1]


def test_later_backbones_are_compiled_too(quick, tmp_path, monkeypatch):
    graphs = []

    def note_graph(graph, _):
        graphs.append(graph)
        return graph

    compile_module = nn.Module.compile
    monkeypatch.setattr(nn.Module, "compile", lambda module: compile_module(module, backend=note_graph))
    with torch._dynamo.config.patch(recompile_limit=1):  # so that one backbone uses it up
        for number, activation in enumerate((nn.ReLU(), nn.Tanh())):
            network = nn.Sequential(nn.Flatten(), nn.Linear(768, 8), activation)
            graphs.clear()
            train(**quick | {"steps": 1, "backbone": network, "out": tmp_path / str(number)}, compile=True)
            assert graphs
