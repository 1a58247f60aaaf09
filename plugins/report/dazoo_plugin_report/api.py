"""`report`: from a grid's folder to sections, and from those to files."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from dazoo_plugin_studies.choice import contests

from dazoo_core import Cell, DazooError
from dazoo_core.errors import listing, unknown_name
from dazoo_core.files import claimed_outputs
from dazoo_core.interfaces import LAST, ORACLE, name_key
from dazoo_plugin_report.blocks import Report, Section
from dazoo_plugin_report.config import FORMATS, ReportConfig
from dazoo_plugin_report.formats.html_file import PAGE, is_page_of_first_release
from dazoo_plugin_report.group import Group, groups
from dazoo_plugin_report.heading import section
from dazoo_plugin_report.reading import backbone_names, read_grid, read_study, stored_rules, without_paths
from dazoo_plugin_report.sections import classes, costs, gains, published, rules, runs, scores, sensitivity


def report(config: ReportConfig | None = None, /, **options: Any) -> Report:
    """Build the report of a grid and write its files. Takes a `ReportConfig` or its fields."""
    config = ReportConfig(**{**(config.given() if config else {}), **options})
    formats = _formats(config.format)
    with _no_cycle_search():
        made = _build(config)
    with claimed_outputs(lambda path: path == config.grid / PAGE and is_page_of_first_release(path)):
        for name in formats:
            writer = import_module(f"{__package__}.formats.{name}_file")
            made.files.append(writer.write(made, config.out or config.grid))
    return made


def _build(config: ReportConfig) -> Report:
    cells, study = read_grid(config), read_study(config.grid)
    _check(cells, config)
    cells, published_values = without_paths(cells, study.get("published", ()))
    sections = [_section(group, published_values) for group in groups(cells, config)]
    return Report(study.get("title") or config.grid.resolve().name, study.get("citation", ""), sections)


@contextmanager
def _no_cycle_search() -> Iterator[None]:
    """Records hold no cycles, and searching them for some again and again takes longer than parsing them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _formats(given: Sequence[str]) -> list[str]:
    names = {{"md": "markdown", "tex": "latex"}.get(name.lower(), name.lower()) for name in given}
    for name in names - {*FORMATS, "all", "none"}:
        raise unknown_name("format", name, (*FORMATS, "all", "none"))
    return [name for name in FORMATS if name in names or "all" in names]


def _check(cells: Sequence[Cell], config: ReportConfig) -> None:
    methods = {cell.key.method for cell in cells}
    if "baseline" in config.model_fields_set and config.baseline.lower().partition(":")[0] not in methods:
        raise unknown_name("baseline in this grid", config.baseline, methods)
    keys = {cell.key.replace(seed=0) for cell in cells} if config.names else ()
    known = {name for key in keys for name in (key.method, key.method_label, *backbone_names(key.backbone))}
    known |= {name for key in keys for name in f"{key.sources}+{key.target}".split("+") if name}
    for name in config.names or ():
        if name_key(name) not in map(name_key, known):
            raise unknown_name("method, backbone or domain in this grid", name, known)
    if not any(cell.status == "done" for cell in cells):
        return
    stored = stored_rules(cells)
    if config.select not in (None, LAST, ORACLE, *stored):
        raise DazooError(
            f"These runs hold no scores of the rule {config.select!r}. Choose from: "
            f"{listing([*sorted(stored), LAST, ORACLE], 40)}. A run stores the rules that were installed when it ran."
        )
    if config.choose not in ("checkpoint", "search"):
        contested = [
            contest for contest in contests(cells, config.choose) if sum(c.status == "done" for c in contest.cells) > 1
        ]
        if any((config.select or contest.trained_rule) in (None, LAST) for contest in contested):
            raise DazooError(
                f"--choose {config.choose} needs one rule that compares runs, which 'last' or a mix of rules cannot. "
                f"Add --select with one of: {listing([*sorted(stored), ORACLE], 40)}."
            )


def _section(group: Group, published_values: Sequence[dict[str, Any]]) -> Section:
    blocks = [*scores.means(group), *published.beside(group, published_values)]
    if any(series.entry.value is not None for series in group.series.values()):
        blocks += [*gains.over_baseline(group), *gains.rankings(group), *rules.losses(group), *rules.winners(group)]
        blocks += [*costs.against_cost(group), *sensitivity.curves(group), *scores.details(group)]
        blocks += classes.by_class(group)
    blocks += [*runs.unfinished(group), *runs.recipes(group)]
    return section(group, blocks)
