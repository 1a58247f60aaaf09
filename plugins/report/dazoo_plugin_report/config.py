"""What a report can be asked for."""

from typing import Annotated, Any, Literal

from dazoo_plugin_studies.choice import Among
from pydantic import BeforeValidator, Field

from dazoo_core.config import Names, Options, UserPath, split_pairs

FORMATS = ("html", "markdown", "latex", "csv")


def _folded(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


Folded = BeforeValidator(_folded)


class ReportConfig(Options):
    """One report on one grid."""

    grid: UserPath = Field(description="The folder of a grid, which may still be running, or of one run.")
    select: Annotated[str | None, Folded] = Field(
        default=None, description="Choose again by this rule: last, a label-free one or oracle. By default, the runs'."
    )
    choose: Annotated[Among, Folded] = Field(
        default="search",
        description="What the rule chooses: the checkpoint; also a search's winner (search); "
        "also among all of a method's variants (options); also the method; also the backbone.",
    )
    metric: Annotated[str | None, Folded] = Field(
        default=None, description="The metric in the tables. By default, each data set's and setting's own."
    )
    baseline: str = Field(default="source-only", description="The method that gains are measured from.")
    methods: Names = Field(default=(), description="Only these methods, in this order, separated by commas.")
    backbones: Names = Field(default=(), description="Only these backbones, in this order.")
    sources: Names = Field(default=(), description="Only the tasks with these sources, such as photo,cartoon+sketch.")
    targets: Names = Field(default=(), description="Only the tasks with these targets.")
    format: Names = Field(default=("html",), description="The files to write: html, markdown, latex, csv, all or none.")
    names: Annotated[dict[str, str] | None, BeforeValidator(split_pairs)] = Field(
        default=None, description="What LaTeX calls methods, backbones or domains, as in mine=Ours,real_world=Rw."
    )
    out: UserPath | None = Field(default=None, description="The folder to write to. By default, the grid's.")
    tables: Annotated[Literal["main", "all", "none"], Folded] = Field(
        default="main", description="The tables to print: main, all or none."
    )
