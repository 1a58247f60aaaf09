"""From what the user gives to a data set. The core reads a folder of domains, and the `readers` plugin all else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dazoo_core.data.folders import read_domains
from dazoo_core.data.scanning import absolute
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.plugins.extensions import extension, optional_extension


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


def as_domain(images: Any, name: str | None = None, labelled: bool = True) -> Domain:
    """One domain from images in any form. Every function that takes images takes these forms.

    Args:
        images: A folder, a list file, a manifest, one or more paths or PIL images, an array or tensor, `(X, y)`, a
            torch or Hugging Face data set, or a `Domain`.
        name: The domain's name. By default the file's or folder's, or else `images`.
        labelled: If false, labels and splits are not read, and a folder's images count at any depth.

    Example:
        >>> as_domain((np.zeros((2, 32, 32, 3), np.uint8), ["cat", "dog"])).labels
        ['cat', 'dog']
    """
    domain, *more = extension("read_images")(images, labelled, name).domains
    if more:
        raise DazooError(f"Give one domain, not several ({listing(each.name for each in (domain, *more))}).")
    return replace(domain, name=name or domain.name)


def with_data_objects(options: dict[str, Any]) -> dict[str, Any]:
    """A run's or a grid's options, with any images that they hold turned into a data set and names."""
    return options | read(options) if (read := optional_extension("read_data_options")) else options
