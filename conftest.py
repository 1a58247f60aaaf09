import pytest

from dazoo_core.cli import main
from dazoo_core.testing import toy_dataset, write_folders


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """The domains red, green and blue, each with the classes bars, checks and columns. Do not change it."""
    return write_folders(toy_dataset(), tmp_path_factory.mktemp("data") / "toy")


@pytest.fixture
def quick(toy_folder, tmp_path):
    """The options of a run that takes a moment."""
    task = {"data": toy_folder, "source": "red", "target": "green", "out": tmp_path / "run"}
    return task | {"backbone": "digit-net", "size": 16, "steps": 10, "batch": 8, "device": "cpu"}


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process. Returns its exit status and all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    return run
