"""Importing OpenVINO without its telemetry."""

import importlib
import sys
from types import ModuleType

_TELEMETRY = "openvino_telemetry"


def import_openvino() -> ModuleType:
    """OpenVINO, imported while its telemetry package is hidden.

    A plain `import openvino` loads the converter `ovc`, which at once reports the import and writes files under the
    home folder. If the telemetry package cannot be imported, `ovc` binds a stub that does nothing.
    """
    loaded = sys.modules.get(_TELEMETRY)
    sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        del sys.modules[_TELEMETRY]
        if loaded:
            sys.modules[_TELEMETRY] = loaded
