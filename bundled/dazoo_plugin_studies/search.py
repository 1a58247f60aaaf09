"""The candidates of a search: every combination of listed values, or a number of them drawn at random."""

import itertools
import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from dazoo_core import GridConfig
from dazoo_core.config import Values, split_commas, split_pairs
from dazoo_core.grid import check_cell_count
from dazoo_plugin_studies.options import OptionError, option_key

SearchSpace = dict[str, Sequence[Any]]
"""The values that each option may take."""

_NAMED: dict[str, list[SearchSpace]] = {
    "none": [],
    # From Kim et al., "A Broad Study of Pre-training for Domain Generalization and Adaptation".
    "study": [
        {"optimizer": ["sgd"], "lr": [1e-1, 1e-2, 1e-3]},
        {"optimizer": ["adam"], "lr": [1e-3, 1e-4, 1e-5], "weight_decay": [0]},
    ],
}
_TABLES = TypeAdapter(list[Annotated[dict[str, Values], Field(min_length=1)]])
_STUDY_DEFAULTS = {"select": "source-validation", "holdout": 0.2}
_RANGE = re.compile(r"(?i)\s*(log\s*:|int\s*:)?\s*([-+.\de]+?)\s*\.\.\s*([-+.\de]+)\s*")
_DIGITS = 3  # a drawn value stands in a variant's name, and no option is sensitive to a fourth digit
_DRAWS_FOR_A_TRIAL = 100  # repeats are dropped; after so many, few candidates can be left to find


@dataclass(frozen=True)
class Range:
    """An interval to draw from, written `LOW..HIGH`, `log:LOW..HIGH` or `int:LOW..HIGH`."""

    scale: str
    low: float
    high: float

    def draw(self, share: float) -> float:
        """The value below which that share of all draws falls."""
        if self.scale == "int":
            return int(self.low) + int(share * (self.high - self.low + 1))
        if self.scale == "log":
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return min(max(float(f"{value:.{_DIGITS}g}"), self.low), self.high)


def search_tables(config: GridConfig) -> list[SearchSpace]:
    """The tables of a grid's `search`, which may be a name or `OPTION=A,B,OPTION=C`."""
    if not isinstance(config.search, str):
        try:
            tables = _TABLES.validate_python([config.search] if isinstance(config.search, dict) else config.search)
        except ValidationError:
            raise OptionError("Give a list of tables, such as [{ lr = [0.1, 0.01] }].", "search") from None
        return [{option_key(key): values for key, values in table.items()} for table in tables]
    if (name := config.search.strip().lower()) in _NAMED:
        return _NAMED[name]
    try:
        table = {option_key(key): split_commas(values) for key, values in split_pairs(config.search).items()}
    except ValueError:
        table = {}
    if not (table and all(table.values())):
        raise OptionError(
            f"Cannot read the search {config.search!r}. Give 'study', 'none', or values such as lr=0.1,0.01.", "search"
        )
    return [table]


def implied_options(config: GridConfig) -> dict[str, Any]:
    """The options of the run that a search brings, unless the user says otherwise. Only `study` has any."""
    return _STUDY_DEFAULTS if search_tables(config) is _NAMED["study"] else {}


def candidates(config: GridConfig) -> list[dict[str, Any]]:
    """The options of each candidate of a grid's search.

    Draws do not depend on the method, task or seed, so that all methods get the same chances, and more `trials`
    only add candidates.
    """
    tables = [{key: list(map(_parsed, values)) for key, values in table.items()} for table in search_tables(config)]
    has_ranges = any(isinstance(value, Range) for table in tables for values in table.values() for value in values)
    if config.trials is None:
        if has_ranges:
            raise OptionError(
                "A search over a range needs a number of draws. Add --trials 10, or trials = 10.", "search"
            )
        return [combination for table in tables for combination in combinations(table)]
    if not tables and not config.search:
        raise OptionError("Trials are drawn from a search, and there is none. Add --search, or drop them.", "trials")
    check_cell_count(config.trials)
    generator, drawn = random.Random(0), dict[str, dict[str, Any]]()
    for _ in range(config.trials * _DRAWS_FOR_A_TRIAL if tables else 0):
        table = _one_of(tables, generator)
        candidate = {key: _one_of(table[key], generator) for key in sorted(table)}
        drawn[repr(candidate)] = candidate
        if len(drawn) == config.trials:
            break
    return list(drawn.values())


def combinations(table: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every choice of one value for each option."""
    check_cell_count(math.prod(map(len, table.values())))
    return [dict(zip(table, values, strict=True)) for values in itertools.product(*table.values())]


def _one_of(choices: Sequence[Any], generator: random.Random) -> Any:
    """Through `random()`, the only draw that Python promises to keep the same between its versions."""
    choice = choices[int(generator.random() * len(choices))]
    return choice.draw(generator.random()) if isinstance(choice, Range) else choice


def _parsed(value: Any) -> Any:
    """A `Range` for text that writes one, and any other value as it is."""
    if not (isinstance(value, str) and (written := _RANGE.fullmatch(value))):
        return value
    scale = (written[1] or "").strip(" :").lower()
    number = int if scale == "int" else float
    try:
        low, high = number(written[2]), number(written[3])
    except ValueError:
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)) or (scale == "log" and low <= 0):
        raise OptionError(
            f"Cannot draw from {value!r}. Write LOW..HIGH, log:LOW..HIGH above 0, or int:LOW..HIGH.", "search"
        )
    return Range(scale, low, high)
