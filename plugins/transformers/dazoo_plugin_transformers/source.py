"""Reading a model's files from a folder or the Hub, without running any code of theirs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from transformers.utils import logging

from dazoo_core import DazooError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CAUSE_LENGTH = 200  # transformers' errors go on to list every model that it knows


@dataclass(frozen=True)
class Source:
    """Where a model's files are: a folder's absolute path, or a name on the Hub."""

    location: str
    is_folder: bool

    @classmethod
    def find(cls, given: str) -> Self:
        """Tell a folder from a name on the Hub. A folder that exists wins, as it does in transformers.

        Args:
            given: What follows `hf:`.

        Returns:
            The source. Nothing has been downloaded yet.

        Example:
            >>> Source.find("facebook/dinov2-small").name
            'hf:facebook/dinov2-small'
        """
        if not given:
            raise DazooError("Name a model after hf:, as in hf:facebook/dinov2-small or hf:FOLDER.")
        folder = Path(given).expanduser()
        if (folder / "config.json").is_file():
            return cls(str(folder.resolve()), is_folder=True)
        if folder.exists() or not _HUB_NAME.fullmatch(given):
            raise DazooError(f"There is no {folder / 'config.json'}. Give the folder that save_pretrained wrote.")
        return cls(given, is_folder=False)

    @property
    def name(self) -> str:
        """The backbone's name. It is saved with models, so a folder gives only its last part, less any `@` or `+`."""
        return f"hf:{re.sub('[@+]', '-', Path(self.location).name) if self.is_folder else self.location}"

    def read(self, reader: Any, **options: Any) -> Any:
        """Call `reader.from_pretrained`. Files that are already on disk load without asking the network.

        Args:
            reader: A class of transformers, such as `AutoConfig`.
            **options: Further arguments of `from_pretrained`.

        Returns:
            What `from_pretrained` returns.

        Example:
            >>> config = Source.find("facebook/dinov2-small").read(AutoConfig)  # doctest: +SKIP
        """
        # Each reader has its own error for a file that is not in the cache.
        with quietly(), suppress(Exception):
            return reader.from_pretrained(self.location, local_files_only=True, trust_remote_code=False, **options)
        return self.download(reader, **options)

    def download(self, reader: Any, **options: Any) -> Any:
        """As `read`, but it asks the Hub for whatever the cache lacks, and explains a failure."""
        try:
            with quietly():
                return reader.from_pretrained(self.location, trust_remote_code=False, **options)
        except Exception as error:
            raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> DazooError:
        if "trust_remote_code" in str(error):
            return DazooError(
                f"{self.name} needs code from its repository, which dazoo never runs. "
                "Load it yourself, and give it from Python as backbone=that_network."
            )
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:_CAUSE_LENGTH]}"
        if self.is_folder:
            return DazooError(f"Cannot read the model in {self.location} ({cause}). Save it again, with its processor.")
        return DazooError(f"Cannot get {self.name} ({cause}). Check the name and the network, or give hf:FOLDER.")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers, which lists every unused weight, such as a text tower's. Missing ones are checked here."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
