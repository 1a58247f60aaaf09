"""Each function at the top level of `dazoo_core` documents its arguments and has an example, and the examples run."""

import contextlib
import doctest
import inspect
from pathlib import Path

import numpy as np
import pytest
import torch

import dazoo_core
from dazoo_core.testing import toy_dataset, write_folders

PUBLIC = {name: getattr(dazoo_core, name) for name in dazoo_core.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
# These examples need a benchmark, a checkpoint or a script that is not here.
NOT_RUN = {"bench_study", "dry_run", "from_torch", "load_study", "load_weights", "use_plugin_file"}
RUNNABLE = [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "") and name not in NOT_RUN]


class OnlyStatedOutputs(doctest.OutputChecker):
    """An example that states no output, such as a trained model's score, must only run."""

    def check_output(self, want, got, flags):
        return not want or super().check_output(want, got, flags)


@pytest.fixture(scope="module")
def examples_folder(tmp_path_factory):
    """What the examples speak of: `images`, `runs/first` and `runs/grid`."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("examples")):
        images = write_folders(toy_dataset(images=4), folder / "images")
        for old, new in {"red": "photo", "green": "cartoon", "blue": "sketch"}.items():
            (images / old).rename(images / new)
        small = {"data": "images", "size": 16, "steps": 2, "batch": 4}
        dazoo_core.train(**small, source="photo", target="cartoon", backbone="digit-net", out="runs/first")
        dazoo_core.bench(**small, methods="source-only", tasks="photo:cartoon", backbones="digit-net", out="runs/grid")
    return folder


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_arguments_and_has_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert [argument for argument in inspect.signature(PUBLIC[name]).parameters if f"{argument}: " not in text] == []
    assert "Example:" in text


@pytest.mark.parametrize("name", RUNNABLE)
def test_an_example_runs(name, examples_folder, monkeypatch):
    monkeypatch.chdir(examples_folder)
    names = PUBLIC | {"torch": torch, "nn": torch.nn, "np": np, "Path": Path}
    names["contextmanager"] = contextlib.contextmanager
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner(OnlyStatedOutputs()).run(example).failed == 0
