import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def released(tmp_path, monkeypatch, plugin_files):
    """Works in a folder that holds what release 0.1.0 wrote: `toy`, `run`, `interrupted` and `grid`."""
    shutil.unpack_archive(HERE / "format-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    plugin_files(HERE / "tiny.py")
    return tmp_path
