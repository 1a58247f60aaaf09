"""The manual's results page, made from the table and from `studies.toml`."""

import textwrap
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence

from dazoo_plugin_results.table import TABLE, Row, grouped

STUDIES = TABLE.with_name("studies.toml")

_BASELINE = "source-only"
_CONDITIONS: dict[str, Callable[[Row], str]] = {
    "Size": lambda row: f"{row.size} px",
    "Steps": lambda row: row.steps,
    "Seeds": lambda row: str(row.seeds),
    "Rule": lambda row: row.rule,
    "Hardware": lambda row: row.hardware,
}
_INTRODUCTION = """\
<!-- scripts/record_results.py makes this page. Change the table or studies.toml in plugins/results, and run it. -->

# Results

Every measured score of a method is here, in percent. `dazoo info METHOD` says which published figures a method was
checked against, and calls it `unchecked` if there are none.

| Column | Is |
|---|---|
| Ours, or a task's name | the score of the checkpoint that a [rule](selection.md) chose **without target labels** |
| ± | the standard deviation over seeds. With one seed, a difference of a point or two means little |
| (+1.0) | the gain over `source-only` on the same work |
| Oracle | the score of the run's best checkpoint, which only target labels can find |
| Published | the paper's figure; † if target labels chose its checkpoint, so that it compares with the oracle |"""


def results_page(rows: Sequence[Row]) -> str:
    """Write the page.

    Args:
        rows: The table. Each row's study must have an entry in `studies.toml`, which also gives their order.

    Returns:
        Markdown with a section for each study that has rows.

    Example:
        >>> text = results_page(read_rows())
    """
    studies, by_study = tomllib.loads(STUDIES.read_text("utf-8")), grouped(rows, lambda row: row.study)
    blocks = [_INTRODUCTION]
    for name, study in studies.items():
        if name in by_study:
            commands = textwrap.indent(study["command"].strip(), "    ")
            blocks += [f"## {study['title']}", commands, study.get("about", "").strip()]
            works = list(grouped(by_study[name], lambda row: row.work).values())
            if "columns" in study:
                blocks += _side_by_side(works, study["columns"])
            else:
                blocks += [block for work in works for block in _work_blocks(work)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _side_by_side(works: Sequence[Sequence[Row]], heading: str) -> list[str]:
    """One table with a column for each work, and in it each method's mean and its gain over source-only.

    `heading` makes a column's name from the fields of its rows, as in `{backbone}`.
    """
    rows = [row for work in works for row in work]
    conditions = [f"{name}: {' or '.join(dict.fromkeys(map(value, rows)))}." for name, value in _CONDITIONS.items()]
    columns = [{row.label: row for row in sorted(work, key=lambda row: row.is_mean)} for work in works]

    def entry(label: str, column: dict[str, Row]) -> str:
        row, baseline = column.get(label), column.get(_BASELINE)
        gain = f" ({row.value - baseline.value:+.1f})" if row and baseline and row is not baseline else ""
        return _ours(row) + gain if row else ""

    lines = [[f"`{label}`", *(entry(label, column) for column in columns)] for label in _labels(rows)]
    header = ["Method", *(heading.format_map(vars(work[0])) for work in works)]
    return [" ".join([f"Metric: {rows[0].metric}.", *conditions]), _markdown(header, lines)]


def _labels(rows: Sequence[Row]) -> list[str]:
    """Each method once, and the baseline first."""
    return sorted(dict.fromkeys(row.label for row in rows), key=lambda label: label != _BASELINE)


def _work_blocks(rows: Sequence[Row]) -> Iterator[str]:
    """A heading, the conditions, every figure, and then those that have a published value beside it."""
    first = rows[0]
    sources = f", {first.sources} sources" * (first.sources > 1)
    yield f"### {first.dataset}, {first.setting}{sources}: `{first.backbone}`, `--tune {first.tune}`"
    # A condition is said once if all rows share it, and otherwise gets a column.
    varying = {name: value for name, value in _CONDITIONS.items() if len(set(map(value, rows))) > 1}
    shared = [f"{name}: {value(first)}." for name, value in _CONDITIONS.items() if name not in varying]
    yield " ".join([f"Metric: {first.metric}.", *shared])
    yield _by_task(rows, varying)
    if cited := [row for row in rows if row.published is not None]:
        yield _beside_published(cited)


def _beside_published(rows: Sequence[Row]) -> str:
    lines = [
        [
            f"`{row.label}`",
            row.task,
            _ours(row),
            _number(row.oracle),
            _number(row.published) + " †" * bool(row.published_oracle),
            ", ".join(filter(None, [row.published_in, row.published_note])),
        ]
        for row in rows
    ]
    return _markdown(["Method", "Task", "Ours", "Oracle", "Published", "Source"], lines)


def _by_task(rows: Sequence[Row], varying: dict[str, Callable[[Row], str]]) -> str:
    """A line for each method. The oracle is that of the last column, which is the mean if there is one."""
    tasks = list(dict.fromkeys(row.task for row in sorted(rows, key=lambda row: row.is_mean)))
    lines = []
    for label in _labels(rows):
        series = [row for row in rows if row.label == label]
        by_task = {row.task: row for row in series}
        scores = [_ours(by_task[task]) if task in by_task else "" for task in tasks]
        oracle = _number(by_task[tasks[-1]].oracle) if tasks[-1] in by_task else ""
        lines.append([f"`{label}`", *scores, oracle, *(value(series[-1]) for value in varying.values())])
    return _markdown(["Method", *tasks, "Oracle", *varying], lines)


def _ours(row: Row) -> str:
    return _number(row.value) + ("" if row.spread is None else f" ± {row.spread:.1f}")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """A table without its empty columns."""
    columns = [(name, "---", *cells) for name, *cells in zip(header, *lines, strict=True) if any(cells)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in zip(*columns, strict=True)
    )
