"""Reading a study file: TOML with the options of `dazoo bench`, shared at the top or in `[[grid]]` tables."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from dazoo_core import DazooError, GridConfig
from dazoo_core.config import Options, UserPath
from dazoo_core.errors import explain, unknown_name
from dazoo_plugin_studies.options import OptionError, option_key

COMMAND_OPTIONS = ("out", "jobs", "launcher", "launcher_options")
"""They hold for the whole study, so no `[[grid]]` may set them."""

_LARGEST_BYTES = 2**22


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Percent = Annotated[float, Field(allow_inf_nan=True, strict=True)]


class Published(Options):
    """A paper's figures for a grid's tasks."""

    paper: str = Field(description="A short citation.")
    metric: str | None = Field(default=None, description="By default the data set's headline metric.")
    oracle: bool = Field(default=False, description="Whether the paper chose its models on target labels.")
    note: str = ""
    values: dict[str, dict[str, Annotated[list[Percent], BeforeValidator(_listed)]]] = Field(
        description="By method and backbone, one value for each task in order (nan for none), or their mean."
    )


class Section(GridConfig):
    """The options of one `[[grid]]`."""

    out: UserPath = Path()
    data: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    methods: Annotated[tuple[str, ...], *GridConfig.model_fields["methods"].metadata] = ("all",)
    backbones: Annotated[tuple[str, ...], *GridConfig.model_fields["backbones"].metadata] = GridConfig.model_fields[
        "backbones"
    ].default
    published: Annotated[tuple[Published, ...], BeforeValidator(_listed)] = ()


class StudyFile(Section):
    """A whole file. Its own options are the defaults of each grid, and the only grid if there is no other."""

    title: str = ""
    citation: str = ""
    grid: Annotated[tuple[Section, ...], BeforeValidator(_listed)] = ()


def read_study(path: Path) -> StudyFile:
    """Parse and validate a file. An error names the key."""
    if not path.is_file():
        raise DazooError(f"There is no study file {path}. Check the path.")
    if path.stat().st_size > _LARGEST_BYTES:
        raise DazooError(f"{path} is over {_LARGEST_BYTES // 2**20} MB, too large for a study file. Check the path.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        stored = tomllib.loads(text)
    except UnicodeDecodeError:
        raise DazooError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        lines = [text.split("\n")[int(number) - 1] for number in re.findall(r"at line (\d+)", str(error))]
        raise DazooError(
            f"{path} is not valid TOML: {error}{''.join(f' in {line[:100]!r}' for line in lines)}. "
            "Use plain spaces, straight quotes around text, and single quotes around a Windows path."
        ) from None
    with at_key(path):
        keyed = _with_plain_keys(stored)
        try:
            study = StudyFile(**keyed)
        except ValidationError as error:
            raise DazooError("\n".join(dict.fromkeys(map(_explained, error.errors())))) from None
    for number, section in enumerate(study.grid):
        for key in section.model_fields_set.intersection(COMMAND_OPTIONS):
            with at_key(path, "grid", number, key):
                raise DazooError("It holds for the whole study. Move it above the first [[grid]].")
    return study


@contextmanager
def at_key(path: Path, *key: str | int) -> Iterator[None]:
    """Put the file and the key before the message of an error in the block."""
    try:
        yield
    except (DazooError, ValidationError) as error:
        where = _dotted((*key, *(error.key if isinstance(error, OptionError) else ())))
        raise DazooError(f"{path}{f', {where}' if where else ''}: {explain(error)}") from error


def _dotted(key: Sequence[str | int]) -> str:
    """Tables and items of a list count from 1."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def _with_plain_keys(table: Any) -> Any:
    if isinstance(table, list):
        return [_with_plain_keys(item) for item in table]
    if not isinstance(table, dict):
        return table
    plain: dict[str, Any] = {}
    for text, value in table.items():
        if (key := option_key(text)) in plain:
            raise DazooError(f"The key {text!r} is given in two spellings. Remove one.")
        plain[key] = _with_plain_keys(value) if key in ("grid", "published") else value
    return plain


def _explained(problem: Mapping[str, Any]) -> str:
    *tables, last = key = problem["loc"]
    if problem["type"] == "extra_forbidden":
        model = Published if "published" in tables else Section if tables else StudyFile
        return f"{_dotted(key)}: {unknown_name('key', last, model.model_fields, limit=60)}"
    if problem["type"] == "missing":
        return f"{_dotted(key)}: This key is required."
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{_dotted(key)}: Bad value {problem['input']!r}: {reason}."
