import pytest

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
