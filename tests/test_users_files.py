"""No command replaces, moves or deletes a file that it did not write."""

import functools
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
import timm
import torch
from dazoo_plugin_datasets.miniature import write_miniature
from dazoo_plugin_demo import command as demo

from dazoo_core import bench, predict, read_cells, train
from dazoo_core.cli import dazoo

SMALL = "--size 16 --steps 2 --batch 8 --device cpu"
GRID = f"--methods source-only --tasks red:green --backbones digit-net --tune head --jobs 1 {SMALL}"
# Each writes into the current folder. A new command must be added here, or to READERS.
WRITERS = {
    "train": "train {toy} --source red --target green --backbone digit-net --loggers tensorboard --out . " + SMALL,
    "bench": "bench {toy} --out . " + GRID,
    "bench (a study)": "bench {made}/study.toml --out . --jobs 1",
    "demo": "demo --out .",
    "adapt": "adapt {toy}/red {toy}/green --backbones digit-net --size 16 --device cpu --out .",
    "import": "import test_resnet@{made}/mine.pth --classes a,b,c --size 32 --out .",
    "distill": "distill {made}/run {toy}/red --backbone digit-net --size 16 --steps 1 --out .",
    "predict": "predict {made}/run {toy}/red --out answers.csv",
    "export": "export {made}/run --out my_pretrained.pt",
    "report": "report {made}/grid --format all --out .",
    "embed": "embed {made}/run --images 4 --out figure.png",
    "sheets": "sheets {made}/clusters --images 1 --out .",
    "data fetch": "data fetch visda --out .",
    "plugin new": "plugin new mine",
    "cache clear": "cache clear",
}
READERS = {"cache info", "data check", "eval", "info", "list", "plugin check", "rank"}
USERS_FILES = (
    "notes.txt",
    ".lock",
    ".download.partial",
    "runs/x/result.json",
    "runs/x/run.json",
    "superseded/old.1/result.json",
    "trunks/elephant.safetensors",
    "report-figures/mine.svg",
    f"backup-{'0' * 32}/photo.png",
)
MINE = b'\n{"accuracy": 0.9}\n'  # valid JSON, after a blank line


def commands(group=dazoo, above=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from commands(command, (*above, name))
        else:
            yield " ".join((*above, name)), command


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(MINE)


@pytest.fixture(scope="module")
def made(toy_folder, tmp_path_factory):
    """What the commands read."""
    folder = tmp_path_factory.mktemp("made")
    options = {"data": toy_folder, "size": 16, "steps": 2, "batch": 8, "device": "cpu", "tune": "head"}
    run = options | {"source": "red", "target": "green", "backbone": "digit-net"}
    train(**run | {"steps": 100}, out=folder / "run")
    train(**run, method="k-means", setting="clustering", out=folder / "clusters")
    grid = {"methods": "source-only", "tasks": "red:green", "backbones": "digit-net"}
    bench(**options, **grid, jobs=1, out=folder / "grid")
    (folder / "study.toml").write_text("".join(f"{key} = {str(value)!r}\n" for key, value in (options | grid).items()))
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), folder / "mine.pth")
    visda = write_miniature("visda2017", folder / "visda")
    for name in ("train", "validation"):
        shutil.make_archive(folder / name, "tar", visda, name)
    return folder


def test_every_command_is_known_to_write_or_only_to_read():
    found = dict(commands())
    assert found.keys() == {name.partition(" (")[0] for name in WRITERS} | READERS
    assert [name for name in READERS if "out" in (option.name for option in found[name].params)] == []


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_leaves_a_users_files_unchanged(name, made, toy_folder, tmp_path, monkeypatch, cli):
    """It works among files of other names. Then a user's file stands where each kind of its own did."""
    monkeypatch.setattr("pooch.retrieve", lambda url, *_, **__: made / url.rpartition("/")[2])
    monkeypatch.setattr(demo, "METHODS", ("source-only",))
    monkeypatch.setattr(demo, "demo", functools.partial(demo.demo, steps=2))

    def run_among(folder, *files):
        put(folder, *files)
        before = contents(folder)
        monkeypatch.chdir(folder)
        if name == "cache clear":
            monkeypatch.setenv("DAZOO_CACHE", str(folder))
        status, printed = cli(*(word.format(toy=toy_folder, made=made) for word in shlex.split(WRITERS[name])))
        after = contents(folder)
        assert [path for path in before if after.get(path) != before[path]] == [], printed
        return status, printed, sorted(after.keys() - before.keys())

    status, printed, written = run_among(tmp_path / "first", *USERS_FILES)
    assert status == 0, printed
    assert written or name == "cache clear"
    named = [path for path in written if not re.match(r"\.|[0-9a-f]{32}", path.name)]
    for number, path in enumerate({(path.parts[0], path.suffix): path for path in named}.values()):
        status, printed, _ = run_among(tmp_path / str(number), path)
        assert status == 0 or path.parts[0] in printed, printed


def test_a_grid_leaves_single_runs_that_lie_among_its_cells(grid, quick):
    train(**quick | {"out": grid["out"] / "runs" / "one"})
    put(grid["out"], "runs/x/result.json")
    before = contents(grid["out"])
    cells = bench(**grid)
    assert before.items() <= contents(grid["out"]).items()
    assert {cell.folder for cell in read_cells(grid["out"])} == {cell.folder for cell in cells}


def test_a_superseded_cell_leaves_a_users_notes_where_they_were(grid):
    folder = bench(**grid)[0].folder
    put(folder, "notes.txt")
    bench(**grid | {"steps": 5})
    assert (folder / "notes.txt").read_bytes() == MINE


def test_predictions_are_replaced_until_the_user_corrects_them(made, toy_folder, tmp_path, cli):
    out = tmp_path / "answers.csv"
    for domain in ("red", "green"):
        predict(made / "run", toy_folder / domain, out)
    out.write_bytes(corrected := out.read_bytes().replace(b",green,", b",checked,", 1))
    status, printed = cli("predict", made / "run", toy_folder / "blue", "--out", out)
    assert (status, "Refusing to overwrite" in printed, out.read_bytes()) == (1, True, corrected)


def test_a_report_page_that_the_user_edited_is_kept(made, tmp_path, cli):
    page = Path(shutil.copytree(made / "grid", tmp_path / "grid"), "report.html")
    assert [cli("report", page.parent)[0] for _ in range(2)] == [0, 0]
    page.write_bytes(edited := page.read_bytes().replace(b"<h1>", b"<h1>Our "))
    assert (cli("report", page.parent)[0], page.read_bytes()) == (1, edited)
