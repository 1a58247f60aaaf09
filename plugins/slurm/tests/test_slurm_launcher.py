import os
import shutil
from types import SimpleNamespace

import pytest
from dazoo_plugin_slurm import queues
from dazoo_plugin_slurm.launcher import SlurmLauncher
from dazoo_plugin_slurm.tasks import take_reports

from dazoo_core import DazooError


class Job:
    """Stands in for a training, and ends in each of its `ends` in turn."""

    fingerprints, threads, cpus, procs = ("cell",), 8, 1, 1

    def __init__(self, *ends, tune="head", device="auto"):
        self.ends, self.configs, self.device = list(ends), [SimpleNamespace(tune=tune)], device

    def __call__(self, workspace):
        if self.ends:
            raise self.ends.pop(0)
        return "done", ""


class Queue:
    """Runs an array's tasks as they are submitted."""

    def __init__(self, gpus=False, cancelled=()):
        self.arrays, self.gpus, self.cancelled = [], gpus, set(cancelled)

    def submit(self, tasks, limit, cpus, gpus):
        self.arrays.append(SimpleNamespace(sizes=[len(task.jobs) for task in tasks], limit=limit, asks=(cpus, gpus)))
        for task in tasks:
            try:
                task()
            except SystemExit:
                continue
        paths = SimpleNamespace(stdout="its.log")
        return [
            SimpleNamespace(job_id=f"1_{at}", stdout=lambda: "a\nKilled\n", paths=paths) for at in range(len(tasks))
        ]

    def machines(self):
        return 16, self.gpus

    def is_busy(self):
        return False


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def outcomes(jobs, queue, workers=0, **options):
        ended = dict(SlurmLauncher(**options)._run(jobs, queue, workers, tmp_path))
        return [ended[job] for job in jobs]

    return outcomes


@pytest.mark.parametrize(
    ("count", "tune", "options", "sizes"),
    [
        (3, "all", {}, [1, 1, 1]),
        (101, "head", {}, [50, 51]),
        (9, "head", {"workers": 3}, [3, 3, 3]),
        (7, "all", {"array_size": 2}, [3, 4]),
        (4, "all", {"cells_per_task": 2, "workers": 4}, [2, 2]),
    ],
)
def test_how_jobs_share_tasks(run, count, tune, options, sizes):
    assert run([Job(tune=tune) for _ in range(count)], queue := Queue(), **options) == [("done", "")] * count
    assert [array.sizes for array in queue.arrays] == [sizes]


@pytest.mark.parametrize(
    ("device", "gpus", "options", "asks"),
    [
        ("auto", True, {}, (4, 1)),
        ("auto", False, {}, (1, 0)),
        ("cpu", True, {}, (1, 0)),
        ("cuda", False, {"cpus": "2"}, (2, 1)),
        ("auto", True, {"gres": "gpu:a100:1"}, (4, 0)),
    ],
)
def test_what_a_task_asks_for(run, device, gpus, options, asks):
    run([Job(device=device)], queue := Queue(gpus), **options)
    assert queue.arrays[0].asks == asks


def test_a_job_that_kills_its_task_fails_alone(run):
    outcomes = run([Job(), Job(*[SystemExit] * 9), Job()], queue := Queue())
    assert outcomes == [("done", ""), ("failed", "Its Slurm task died (Killed). See its.log."), ("done", "")]
    assert [array.sizes for array in queue.arrays] == [[3], [1, 1], [1]]


def test_time_limits_do_not_count_as_deaths(run):
    assert run([Job(*[KeyboardInterrupt] * 5), Job()], Queue()) == [("done", "")] * 2
    assert "stopped 3 times" in run([Job(*[KeyboardInterrupt] * 5)], Queue(), restarts=2)[0][1]


def test_a_cancelled_task_is_not_submitted_again(run):
    assert run([Job(KeyboardInterrupt)], Queue(cancelled=["1_0"])) == [("failed", "Its Slurm task was cancelled.")]


def test_a_report_is_taken_once(tmp_path):
    (tmp_path / "7.json").write_text('["failed", "why"]')
    assert (list(take_reports(tmp_path)), list(take_reports(tmp_path))) == ([(7, ("failed", "why"))], [])


def test_the_default_partition_decides_on_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr(queues, "_ask", lambda *_: "short*|16|(null)\nshort*|32|(null)\ngpu|64|gpu:a100:8(S:0-1)\n")
    assert queues.SlurmQueue(tmp_path, {}, None).machines() == (32, False)
    assert queues.SlurmQueue(tmp_path, {"partition": "gpu"}, None).machines() == (64, True)


@pytest.mark.parametrize("options", [{"comment": "a\nb"}, {"array": "1-3"}, {"a b": "c"}])
def test_options_that_would_break_the_script_are_refused(options):
    with pytest.raises(ValueError, match=r"on one line|sets array itself"):
        SlurmLauncher(cluster="local", **options)


def test_a_machine_without_slurm_and_a_folder_that_slurm_misreads_are_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ValueError, match="login node"):
        SlurmLauncher()
    with (
        pytest.raises(DazooError, match="Choose another --out"),
        SlurmLauncher(cluster="local").session(1, tmp_path / "5%j"),
    ):
        pass


def test_tasks_do_not_inherit_the_submitting_job(run, monkeypatch):
    inherited = {"SLURM_JOB_ID": "7", "SLURM_CPU_BIND": "mask_cpu:0x1", "SLURM_MEM_PER_NODE": "100"}
    settings = {"SLURM_CONF": "slurm.conf", "SBATCH_ACCOUNT": "lab"}
    for name, value in (inherited | settings).items():
        monkeypatch.setenv(name, value)
    before, seen = dict(os.environ), {}
    monkeypatch.setattr(Job, "__call__", lambda *_: seen.update(os.environ) or ("done", ""))
    assert run([Job()], Queue()) == [("done", "")]
    assert {name: seen[name] for name in inherited | settings if name in seen} == settings
    assert dict(os.environ) == before


def test_a_users_own_slurm_folder_is_left_alone(tmp_path):
    files = [tmp_path / "slurm" / name for name in ("features.pkl", "12_submitted.pkl", "reports-may/notes.txt")]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    with SlurmLauncher(cluster="local").session(1, tmp_path):
        pass
    assert [file.read_text() for file in files] == ["mine"] * 3
