"""MLflow."""

import os
import re
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dazoo_core import DazooError, Result
from dazoo_core.errors import explain
from dazoo_core.files import digest
from dazoo_core.records import RunRecord
from dazoo_plugin_loggers.logger import Logger, final_scores

_RUN_TAG = "dazoo_run"
_REFUSED_IN_NAMES = re.compile(r"[^\w\-. /]")


class MLflowLogger(Logger):
    """Keeps one MLflow run for each run, also across a resume. It leaves MLflow's active run alone."""

    @classmethod
    def check(cls) -> None:
        if find_spec("mlflow") is None:
            raise DazooError("The logger needs MLflow, which is not installed. Run: pip install mlflow")
        try:
            _connect()
        except Exception as error:
            raise DazooError(f"MLflow cannot be used. Check MLFLOW_TRACKING_URI. {explain(error)}") from error

    def __init__(self, folder: Path, run: RunRecord) -> None:
        from mlflow.entities import Param

        super().__init__(folder, run)
        self._client, experiment = _connect()
        mark, key = digest(str(folder.absolute()), run.fingerprint), run.cell
        unfinished = f"tags.{_RUN_TAG} = '{mark}' and attributes.status != 'FINISHED'"
        self._last_steps: dict[str, int] = {}
        if earlier := self._client.search_runs([experiment], unfinished):
            self._id = earlier[0].info.run_id
            self._client.update_run(self._id, "RUNNING")
            for name in earlier[0].data.metrics:
                self._last_steps[name] = max(point.step for point in self._client.get_metric_history(self._id, name))
        else:
            title = f"{key.method_label}, {key.backbone}, {key.task}, seed {key.seed}"
            self._id = self._client.create_run(experiment, tags={_RUN_TAG: mark}, run_name=title).info.run_id
            self._client.log_batch(self._id, params=[Param(name, str(value)) for name, value in run.options.items()])

    def log(self, step: int, values: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        now, named = round(time.time() * 1000), {_REFUSED_IN_NAMES.sub("_", name): v for name, v in values.items()}
        new = [Metric(name, value, now, step) for name, value in named.items() if step > self._last_steps.get(name, -1)]
        if new:
            self._client.log_batch(self._id, metrics=new)

    def finish(self, result: Result | None) -> None:
        if result:
            self.log(result.selection.step, final_scores(result))
        self._client.set_terminated(self._id, "FINISHED" if result else "KILLED")


def _connect() -> tuple[Any, str]:
    """A client, and the id of the experiment, which is made if need be."""
    from mlflow import MlflowClient

    client, name = MlflowClient(), os.environ.get("MLFLOW_EXPERIMENT_NAME") or "dazoo"
    experiment = client.get_experiment_by_name(name)
    return client, experiment.experiment_id if experiment else client.create_experiment(name)
