import pytest

from dazoo_core.files import write_json


@pytest.fixture
def add_run(tmp_path):
    """Writes a made-up run into the grid `tmp_path`. `scores` and each rule have a value for each checkpoint."""
    made = []

    def add(scores=(), status="done", rule="last", kept=-1, rules=None, options=None, confusion=None, **columns):
        scores = [scores] if isinstance(scores, int | float) else scores
        cell = {"dataset": "toy", "setting": "closed-set", "sources": "a", "target": "b", "backbone": "net"}
        cell |= {"tune": "head", "method": "source-only", "variant": "default", "seed": 0} | columns
        folder = tmp_path / "runs" / f"run-{len(made):03}"
        made.append(folder)
        if status != "done":
            write_json(folder / "run.json", {"cell": cell, "status": status, "reason": "NaN" * (status == "failed")})
            return
        history = [
            {
                "step": at + 1,
                "rules": {name: values[at] for name, values in (rules or {}).items()},
                "scores": {} if score is None else {cell["target"]: {"accuracy": score, "other": score / 2}},
            }
            for at, score in enumerate(scores)
        ]
        record = {
            "cell": cell,
            "headline": "accuracy",
            "scores": history[kept]["scores"],
            "selection": {"rule": rule, "step": history[kept]["step"], "oracle": rule == "oracle"},
            "history": history,
            "config": {"options": options or {}, "steps": len(scores), "select": rule, "known": []},
            "counts": {"parameters": 1000 * len(cell["backbone"])},
            "times": {"training": 2.0},
        }
        write_json(folder / "result.json", record)
        if confusion:
            write_json(folder / "confusion.json", confusion)

    return add


@pytest.fixture
def tables(tmp_path):
    """Reports on the grid `tmp_path`, and returns one section's entries as `[title][labels..., column]`."""
    from dazoo_plugin_report.api import report
    from dazoo_plugin_report.blocks import Table

    def build(section=0, **options):
        blocks = report(**{"grid": tmp_path, "format": "none", **options}).sections[section].blocks
        return {
            table.title: {
                (*labels, column): entry
                for labels, entries in table.rows
                for column, entry in zip(table.columns, entries, strict=True)
            }
            for table in blocks
            if isinstance(table, Table)
        }

    return build
