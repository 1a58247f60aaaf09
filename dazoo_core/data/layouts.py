"""From what the user gives to a data set. The core reads a folder of domains, and the `readers` plugin all else."""

from collections.abc import Sequence
from typing import Any

from dazoo_core.data.folders import read_domains
from dazoo_core.data.scanning import absolute
from dazoo_core.interfaces.dataset import Dataset
from dazoo_core.plugins.extensions import optional_extension


def load_dataset(data: Any, domains: Sequence[str] = ()) -> Dataset:
    """Read what `train` and `bench` take as `DATA`.

    Args:
        data: A folder of domains, a manifest, `NAME:FOLDER`, or a dict of each domain's name and images.
        domains: If `data` is `None`, the path of each domain.

    Example:
        >>> [domain.name for domain in load_dataset("images").domains]
        ['cartoon', 'photo', 'sketch']
    """
    if isinstance(data, Dataset):
        return data
    return read(data, domains) if (read := optional_extension("read_data")) else read_domains(absolute(data))


def with_data_objects(options: dict[str, Any]) -> dict[str, Any]:
    """A run's or a grid's options, with any images that they hold turned into a data set and names."""
    return options | read(options) if (read := optional_extension("read_data_options")) else options
