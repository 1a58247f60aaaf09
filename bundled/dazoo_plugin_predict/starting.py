"""`--start`: a run that goes on from a saved model, with no source data."""

from typing import Any

from dazoo_core import DazooError, Method, RunConfig
from dazoo_core.errors import listing
from dazoo_core.nn import load_state
from dazoo_core.run import Plan, Workspace

_CLASSIFIER_PARTS = ("backbone.", "neck.", "head.")


def saved_options(config: RunConfig, workspace: Workspace) -> tuple[RunConfig, dict[str, Any]]:
    """The config with the saved backbone, tune mode and size, and the options that the method inherits."""
    if config.source:
        raise DazooError("A run that starts from a saved one reads no source data. Drop --source.")
    model = workspace.start(config)
    saved = {"backbone": model.backbone.name, "tune": model.method.task.tune, "size": model.size}
    saved |= {"fit": model.preprocessing.fit, "bands": model.preprocessing.bands}
    for key in config.model_fields_set & saved.keys():
        if getattr(config, key) != saved[key]:
            raise DazooError(f"The saved run has --{key} {saved[key]}, which cannot change. Drop that option.")
    return config.model_copy(update=saved), {"neck": model.method.config.neck}


def take_saved_weights(method: Method, plan: Plan, workspace: Workspace) -> None:
    """Give a new method the saved backbone, neck and head, or refuse a model with other layers."""
    start = workspace.start(plan.config).method
    saved, fresh = start.state_dict(), method.state_dict()
    keys = sorted(key for key in saved.keys() | fresh.keys() if key.startswith(_CLASSIFIER_PARTS))
    misfits = [key for key in keys if key not in saved or key not in fresh or saved[key].shape != fresh[key].shape]
    misfits += [name for name in ("embed", "classify") if getattr(type(start), name) != getattr(type(method), name)]
    if misfits:
        raise DazooError(
            f"The saved model does not have the layers of {plan.method.name} ({listing(misfits, 3)}). "
            "Start from a run with the standard neck and head, such as source-only."
        )
    load_state(method, {key: saved[key] for key in keys}, strict=False)
