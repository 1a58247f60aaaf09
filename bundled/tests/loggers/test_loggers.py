import json
import signal

import pytest
import torch.nn.functional as F
from dazoo_plugin_loggers import Logger

from dazoo_core import DazooError, Method, MethodConfig, bench, train
from dazoo_core.plugins import LoggerSpec
from dazoo_core.plugins.registry import Plugin, registry
from dazoo_core.training.interrupts import Interrupted


class Stoppable(Method):
    config: MethodConfig
    stop_at = None

    def step(self, batch, ctx):
        if ctx.step == self.stop_at:
            signal.raise_signal(signal.SIGTERM)
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}


def interrupted(quick, logger):
    """The result of a run that was stopped once, and by name the values that its logger should hold."""
    options = quick | {"method": Stoppable, "tune": "head", "steps": 4, "evaluations": 2, "loggers": logger}
    options["options"] = {"lr": 0.02, "schedule": "cosine"}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Stoppable, "stop_at", 2)
        train(**options)
    result = train(**options)
    points = [json.loads(line) for line in (quick["out"] / "curves.jsonl").read_text().splitlines()]
    return {
        "train/source": {point["step"]: point["losses"]["source"] for point in points},
        "rate/all.0": {1: 0.02, 2: 0.01 + 0.01 * 0.5**0.5, 3: 0.01, 4: 0.01 - 0.01 * 0.5**0.5},
        "rule/source-validation": {judged.step: judged.rules["source-validation"] for judged in result.history},
        "result/green/accuracy": {result.selection.step: result.scores["green"]["accuracy"]},
    }


def assert_each_step_once(points, expected):
    assert [point.step for point in points] == list(expected)
    assert [point.value for point in points] == pytest.approx(list(expected.values()))


@pytest.fixture
def offer(monkeypatch):
    def add(logger):
        plugin = Plugin("mine", "mine", "", {"loggers": [LoggerSpec("mine", logger)]})
        monkeypatch.setattr(registry(), "plugins", [*registry().plugins, plugin])

    return add


def test_tensorboard_holds_a_resumed_run(quick):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    expected = interrupted(quick, "TensorBoard")
    stored = events.EventAccumulator(str(quick["out"] / "tensorboard")).Reload()
    for name, values in expected.items():
        assert_each_step_once(stored.Scalars(name), values)
    assert b"method.lr" in b"".join(stored.PluginTagToContent("hparams").values())


def test_mlflow_holds_a_resumed_run_as_one(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'tracking.db'}")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "paper")
    mlflow = pytest.importorskip("mlflow")
    expected = interrupted(quick, "mlflow")
    client = mlflow.MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("paper").experiment_id])
    assert (run.info.status, run.data.params["method.lr"], mlflow.active_run()) == ("FINISHED", "0.02", None)
    for name, values in expected.items():
        assert_each_step_once(client.get_metric_history(run.info.run_id, name), values)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense:x")
    with pytest.raises(DazooError, match="Check MLFLOW_TRACKING_URI"):
        train(**quick | {"out": tmp_path / "other"}, loggers="mlflow")


def test_each_cell_of_a_shared_training_is_logged_with_its_own_result(toy_folder, tmp_path, offer):
    ended = {}

    class Mine(Logger):
        steps = ()

        def log(self, step, values):
            self.steps += (step,)

        def finish(self, result):
            ended[self.folder] = self.steps, self.run.options["steps"], result.scores

    offer(Mine)
    options = {"data": toy_folder, "methods": "source-only", "tasks": "red:green,red:blue", "backbones": "digit-net"}
    options |= {"tune": "head", "size": 16, "steps": 3, "device": "cpu", "jobs": 1, "out": tmp_path}
    cells = bench(**options, loggers="mine")
    assert ended == {cell.folder: ((1, 2, 3), 3, cell.result.scores) for cell in cells}
    assert [cell.result for cell in bench(**options)] == [cell.result for cell in cells]


def test_a_failing_logger_costs_no_training(quick, offer, capsys):
    class Failing(Logger):
        def log(self, step, values):
            raise ConnectionError("the server is down")

    offer(Failing)
    assert train(**quick, loggers="mine").scores
    assert capsys.readouterr().err.count("The logger mine failed") == 1


def test_an_unknown_logger_is_refused_before_anything_is_written(quick):
    with pytest.raises(DazooError, match="tensorboard"):
        train(**quick, loggers="tensorbord")
    assert not quick["out"].exists()
