"""A section's title, and what a reader must know before trusting its tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dazoo_core.errors import listing
from dazoo_core.interfaces import ORACLE, name_key
from dazoo_plugin_report.blocks import ORACLE_MARK, Block, Section, count
from dazoo_plugin_report.display import backbone_titles, domain_titles, method_titles, task_title
from dazoo_plugin_report.group import Group
from dazoo_plugin_report.sections.runs import differing_options


def section(group: Group, blocks: Sequence[Block]) -> Section:
    """Some tables and charts of a group, under its title, notes and warnings."""
    used = sorted(group.rules)
    selection = ", ".join(f"oracle {ORACLE_MARK}" if rule == ORACLE else rule for rule in used)
    title = f"{group.dataset}, {group.setting}, tune {group.tune}" + f": {group.metric}" * bool(group.metric)
    title += " (ORACLE)" * (used == [ORACLE])
    notes = [f"{count(len(group.done), 'run')}. Chosen by: {selection}."] if used else []
    facts = {"dataset": group.dataset, "setting": group.setting, "tune": group.tune, "metric": group.metric}
    return Section(title, notes, list(_warnings(group)), blocks, facts | {"selection": "+".join(used)}, *_titles(group))


def _titles(group: Group) -> tuple[dict[str, str], dict[str, list[str]]]:
    given = {name_key(name): title for name, title in (group.config.names or {}).items()}
    tasks = {run.key.task: run.key for run in group.runs}
    domains, backbones = domain_titles(tasks.values(), given), backbone_titles(group.backbones, given)
    legend = {name: [f"{title} is {name}"] for name, title in backbones.items() if title != name}
    for task, key in tasks.items():
        names = f"{key.sources}+{key.target}".split("+")
        legend[task] = [f"{domains[name]}: {name}" for name in names if domains.get(name, name) != name]
    methods = method_titles({*group.methods, *(run.key.method_label for run in group.runs)}, given)
    return methods | backbones | {task: task_title(key, domains) for task, key in tasks.items()}, legend


def _warnings(group: Group) -> Iterator[str]:
    shown = [cell for series in group.series.values() for cell in series.done]
    if ORACLE in group.rules:
        yield f"Values marked {ORACLE_MARK} were chosen with target labels. They are upper bounds, not results."
    if len(group.rules) > 1:
        yield (
            f"These runs were chosen by different rules. An entry names its rule unless that is {group.usual_rule}. "
            "`dazoo report --select RULE` applies one rule to all."
        )
    if group.overlaps:
        tasks = [f"{copies:,} of {scored:,} in {task}" for task, (copies, scored) in sorted(group.overlaps.items())]
        yield f"Some scored images are copies of source images, which inflates their scores: {listing(tasks)}."
    if group.outdated:
        yield (
            f"Left out: {count(group.outdated, 'run')} on an earlier version of the data. "
            "`dazoo bench` trains them again."
        )
    statuses = Counter(run.status for run in group.runs)
    if waiting := statuses["started"]:
        yield f"Not finished: {waiting:,} of {count(len(group.runs), 'cell')}."
    if failed := statuses["failed"]:
        yield f"Failed: {count(failed, 'cell')}. A seed counts only where it has every task."
    if group.unlabelled:
        yield f"No target labels, and so no scores: {listing(sorted(group.unlabelled))}."
    unscored = [cell for cell in shown if cell.headline is None and cell.key.task not in group.unlabelled]
    if unscored and group.config.select:
        yield (
            f"Left out: {count(len(unscored), 'result')} that {group.config.select} cannot choose for. A run lacks "
            "that rule's scores, or, in generalization, scored only the checkpoint that it kept."
        )
    if differing := differing_options(group):
        yield f"The runs on one backbone differ in {listing(differing)}. See the recipes."
