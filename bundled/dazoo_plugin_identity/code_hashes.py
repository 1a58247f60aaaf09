"""The code that a run's numbers depend on."""

from types import ModuleType

import numpy as np

from dazoo_core.files import digest
from dazoo_core.run import Plan, Workspace
from dazoo_core.training import label_free_rules, labelled_metrics
from dazoo_plugin_identity.source_code import source_digest


def code_hashes(plan: Plan, workspace: Workspace, core: dict[str, list[ModuleType]]) -> dict[str, str]:
    """A hash of the method's code, of some of the core's, and of the metrics, each named as in a message.

    Args:
        plan: The run.
        workspace: It remembers the hashes for the other runs of the command.
        core: The core's modules that the run uses, by name.
    """

    def hashed(*parts: type | ModuleType) -> str:
        return workspace.remembered("code", parts, lambda: source_digest(*parts))

    judges = workspace.remembered("judges", (id(plan.task), not len(plan.validation)), lambda: _judges(plan))
    hashes = {"method's code": hashed(plan.method.cls)} | {name: hashed(*modules) for name, modules in core.items()}
    hashes["target's columns"] = workspace.remembered("columns", id(plan.task), lambda: _columns_digest(plan))
    return hashes | {f"metric {name}": hashed(judge) for name, judge in judges.items()}


def _columns_digest(plan: Plan) -> str:
    """What metrics read beside the labels, such as each image's camera."""
    columns = [item for domain in plan.task.target.origins for item in sorted(domain.columns.items())]
    return digest(*(part for name, values in columns for part in (name, np.asarray(values).tobytes())))


def _judges(plan: Plan) -> dict[str, type]:
    """A run stores the scores of every rule, and a report may choose by any of them."""
    setting = plan.config.setting
    judges = labelled_metrics(plan.task.dataset, setting) | label_free_rules(setting, len(plan.validation) > 0)
    return {name: type(judge) for name, judge in judges.items()}
