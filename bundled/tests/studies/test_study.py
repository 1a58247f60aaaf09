import json
import os
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core import DazooError, GridConfig, Method, MethodConfig, Needs, load_study
from dazoo_core.grid import grid_cells

STUDY = """
title = "Toy"
data = 'DATA'
backbones = ["digit-net"]
tune = "head"
size = 16
steps = 4
batch = 8
evaluations = 2
select = "source-validation"

[options.source-only]
neck = 8

[[grid]]
tasks = ["red:green", "red:blue"]
methods = ["source-only", "source-only:wide"]
variants.source-only.wide = { neck = 16, steps = 6 }

[grid.published]
paper = "Someone 2020"
oracle = true
values.source-only.digit-net = [50.5, nan]
values."source-only:wide".digit-net = 60

[[grid]]
tasks = ["blue:green"]
methods = ["source-only"]
seeds = [0, 1]
sweep.source-only.lr = [0.1, 1]
"""


@pytest.fixture
def write(toy_folder, tmp_path):
    def save(*changes, encoding="utf-8"):
        text = STUDY
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        text = text.replace("DATA", os.path.relpath(toy_folder, tmp_path))
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return tmp_path / "study.toml"

    return save


def described(study):
    return [(c.source[0], c.target[0], c.method, c.variant, c.seed, c.steps, c.options) for c in study.cells]


class Twice(Method):
    config: MethodConfig
    needs = Needs()

    def step(self, batch, ctx):
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
        with torch.no_grad():
            guess = self(batch.target.inputs).argmax(dim=1)
        yield {"target": F.cross_entropy(self(batch.target.inputs), guess)}


def test_grids_inherit_and_cross(write):
    assert described(load_study(write())) == [
        *(
            ("red", target, "source-only", variant, 0, steps, {"neck": neck})
            for target in ("green", "blue")
            for variant, steps, neck in [(None, 4, 8), ("wide", 6, 16)]
        ),
        *(
            ("blue", "green", "source-only", f"lr={lr}", seed, 4, {"neck": 8, "lr": lr})
            for seed in (0, 1)
            for lr in (0.1, 1)
        ),
    ]


def test_a_study_runs_resumes_and_leaves_its_published_values(cli, write, tmp_path):
    command = "bench", write(), "--out", tmp_path / "out"
    assert "8 cells: 8 to run in 6 trainings, 0 done" in cli(*command, "--dry-run")[1]
    assert not (tmp_path / "out").exists()
    assert cli(*command)[0] == 0
    assert "8 of 8 cells are already done" in cli(*command)[1]
    assert "0 to run in 0 trainings, 8 done" in cli(*command, "--dry-run")[1]
    assert "8 to run" in cli(*command, "--dry-run", "--set", "method.momentum=0.5")[1]
    assert "going by 6 finished cells" in cli(*command, "--dry-run", "--seeds", "0,2")[1]
    stored = json.loads((tmp_path / "out" / "study.json").read_text())
    shared = {
        "dataset": "toy",
        "setting": "closed-set",
        "backbone": "digit-net",
        "tune": "head",
        "method": "source-only",
    }
    shared |= {"paper": "Someone 2020", "metric": "accuracy", "oracle": True, "note": ""}
    assert stored["published"] == [
        shared | {"sources": "red", "target": "green", "value": 50.5},
        shared
        | {"variant": "wide", "value": 60, "tasks": [{"sources": "red", "target": t} for t in ("green", "blue")]},
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps = 4", "stpes = 4", "stpes: Unknown key 'stpes'. Did you mean 'steps'"),
        ("seeds =", "seed =", "grid[2].seed: Unknown key 'seed'. Did you mean 'seeds'"),
        ("[0, 1]", "[0, -1]", "grid[2].seeds[2]: Bad value -1"),
        ("steps = 4", "steps = 4\nSteps = 5", "'Steps' is given in two spellings"),
        ('"head"', '"hed"', "tune: Bad value 'hed'"),
        ('"head"', "head", "(at line 5, column 8) in 'tune = head'"),
        ('"source-validation"', '"source-valdation"', "select: Unknown metric"),
        ("size = 16", "augment = 'strung'", "augment: Unknown augmentation 'strung'"),
        ("size = 16", "setting = 'open-set'\nknown = ['bars', 'chex']", "known: Unknown class"),
        ("neck = 8", "nek = 8", "options.source-only.nek: Unknown option of source-only 'nek'. Did you mean 'neck'"),
        ("neck = 8", "neck = -8", "grid[1]: Bad value -8 for source-only.neck"),
        ("[options.source-only]", "[options.sourceonly]", "options.sourceonly: Unknown method"),
        ("neck = 16", "nek = 16", "grid[1].variants.source-only.wide.nek: Unknown option"),
        ("source-only.wide", "source-only.wider", "grid[1].methods: Unknown variant of source-only 'wide'"),
        (', "source-only:wide"]', "]", "grid[1].variants.source-only.wide: No cell uses this variant"),
        ("source-only.lr", "source-only.rate", "grid[2].sweep.source-only.rate: Unknown option"),
        ("[0.1, 1]", "[]", "grid[2].sweep.source-only.lr: Bad value []"),
        ("seeds = [0, 1]", "search = 'study'", "grid[2].sweep: lr is both swept and searched"),
        ('methods = ["source-only"]', 'methods = ["sourc-only"]', "grid[2].methods: Unknown method 'sourc-only'"),
        ('"blue:green"', '"blue:gren"', "grid[2].tasks: Unknown domain 'gren'"),
        ('["digit-net"]', '["digit-net", "resnet5O"]', "toml, backbones: Unknown backbone 'resnet5O'"),
        ('["digit-net"]', '["digit-net", "digit-net@mine.pt"]', "mine.pt. Give its folder as --weights-folder"),
        ("'DATA'", "'elsewhere'", "toml, data: There is no"),
        ("data = 'DATA'", "", "grid[1].data: This key is required"),
        ("seeds = [0, 1]", "jobs = 2", "grid[2].jobs: It holds for the whole study"),
        ("oracle =", "orakle =", "orakle: Unknown key 'orakle'. Did you mean 'oracle'"),
        ("oracle = true", "metric = 'acuracy'", "grid[1].published.metric: Unknown metric"),
        ("[50.5, nan]", "[1, 2, 3]", "published.values.source-only.digit-net: There are 3 values for 2 tasks"),
        ("only.digit-net", "only.digitnet", "values.source-only.digitnet: Unknown backbone"),
    ],
)
def test_a_mistake_is_named_with_its_key(write, old, new, message):
    with pytest.raises(DazooError) as refused:
        load_study(write(old, new))
    assert message in str(refused.value)


def test_files_as_people_save_and_type_them(write):
    clean = described(load_study(write()))
    assert described(load_study(write("\n", "\r\n", encoding="utf-8-sig"))) == clean
    typed = "steps = 4", "Steps = '4'", "[[grid]]", "[[Grid]]", "[grid.", "[Grid.", '["blue:green"]', '"Blue : Green"'
    assert described(load_study(write(*typed, "[0, 1]", "'0, 1'", "neck = 8", "NECK = 8"))) == clean
    with pytest.raises(DazooError, match="Save it as UTF-8"):
        load_study(write(encoding="utf-16"))


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([line for line in STUDY.splitlines() if " = " in line]),
    st.sampled_from(
        ["1", "-1.5", "true", "''", "'x'", "[]", "[[]]", "[{}]", "{}", "{a = 1}", "[1, 'x']", "2020-01-01"]
    ),
)
def test_any_value_is_taken_or_refused_in_words(write, line, value):
    path = write(f"\n{line}\n", f"\n{line.partition(' = ')[0]} = {value}\n")
    try:
        assert load_study(path).cells
    except DazooError as error:
        assert str(error).startswith(str(path))


def test_the_command_overrides_the_file(write):
    study = load_study(write(), seeds=[3], batch=4, options={"method": {"neck": 2}})
    assert {(cell.seed, cell.batch) for cell in study.cells} == {(3, 4)}
    assert Counter(cell.options["neck"] for cell in study.cells) == {2: 4, 16: 2}


def test_a_known_method_narrows_and_a_new_one_joins_each_task_once(write):
    path = write('["blue:green"]', '["blue:green", "red:green"]')
    assert {cell.variant for cell in load_study(path, methods="source-only:wide").cells} == {"wide"}
    study = load_study(path, methods=[Twice], seeds=[0])
    assert [(*cell.source, *cell.target) for cell in study.cells] == [
        ("red", "green"),
        ("red", "blue"),
        ("blue", "green"),
    ]
    assert len(study.published) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("study.json", "[1]"),
        ("study.json", '{"title": "Mine", "citation": "", "published": []}'),
        ("results.csv", "my,results"),
    ],
)
def test_a_foreign_file_is_not_overwritten(write, tmp_path, name, text):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text(text)
    with pytest.raises(DazooError, match="Refusing to overwrite"):
        dazoo_core.bench_study(write(), out=out)
    assert {file.name: file.read_text() for file in out.iterdir()} == {name: text}


def test_the_studys_search_is_one_option(toy_folder, tmp_path):
    grid = {
        "data": toy_folder,
        "out": tmp_path,
        "methods": "source-only:study",
        "tasks": "red:green",
        "search": "study",
    }
    cells = grid_cells(GridConfig(**grid))
    assert [(cell.options["optimizer"], cell.options["lr"]) for cell in cells] == [
        *(("sgd", lr) for lr in (1e-1, 1e-2, 1e-3)),
        *(("adam", lr) for lr in (1e-3, 1e-4, 1e-5)),
    ]
    assert {(cell.holdout, cell.select, cell.variant.split("/")[0]) for cell in cells} == {
        (0.2, "source-validation", "study")
    }
    done = dazoo_core.bench(**grid, backbones="digit-net", size=16, batch=8, steps=20, evaluations=1)
    (winner,) = dazoo_core.choose(done)
    merits = [cell.record["history"][0]["rules"]["source-validation"] for cell in (winner, *done)]
    assert merits[0] == max(merits) > min(merits)
    with pytest.raises(DazooError, match="needs a rule"):
        grid_cells(GridConfig(**grid, select="last"))


def test_a_dry_run_times_real_steps_and_says_what_it_could_not(toy_folder, tmp_path):
    options = {"backbones": "digit-net", "size": 16, "tasks": "red:green", "methods": ["source-only", Twice]}
    cells = grid_cells(GridConfig(data=toy_folder, out=tmp_path, steps=10**6, **options))
    assert all(cell.seconds > 10 for cell in dazoo_core.dry_run(cells, patience=60).cells)
    assert "Time: not known for 2 cells" in "".join(dazoo_core.dry_run(cells, patience=0).lines())


@pytest.mark.parametrize("tune", ["all", "head"])
def test_the_disk_estimate_is_near(toy_folder, tmp_path, tune):
    options = {"backbones": "digit-net", "size": 32, "steps": 2, "batch": 4, "evaluations": 1, "tune": tune}
    config = GridConfig(data=toy_folder, out=tmp_path, methods="source-only", tasks="red:green,red:blue", **options)
    estimate = dazoo_core.dry_run(grid_cells(config), tmp_path, patience=0)
    dazoo_core.bench(config)
    assert estimate.bytes == pytest.approx(sum(f.stat().st_size for f in tmp_path.rglob("*") if f.is_file()), rel=0.1)


def test_a_dry_run_says_which_cells_do_not_apply(toy_folder, tmp_path):
    options = {"backbones": "digit-net", "setting": "generalization", "seeds": "0,1"}
    cells = grid_cells(GridConfig(data=toy_folder, out=tmp_path, methods=["source-only", Twice], **options))
    assert Counter(cell.status for cell in dazoo_core.dry_run(cells, patience=0).cells) == {
        "to-run": 6,
        "not-applicable": 6,
    }


@pytest.mark.parametrize(("search", "rule"), [("[{ momentum = [0, 0.9] }]", "auto"), ("'study'", "source-validation")])
def test_a_search_and_its_baselines_share_one_rule(write, search, rule):
    searched = "sweep.source-only.lr = [0.1, 1]", f"search = {search}"
    assert {cell.select for cell in load_study(write('select = "source-validation"', "", *searched)).cells} == {rule}
    asked = searched[0], f"{searched[1]}\nselect = 'source-validation'"
    cells = load_study(write('select = "source-validation"', "", *asked)).cells
    assert {cell.select for cell in cells} == {"auto", "source-validation"}


@pytest.mark.parametrize(
    ("launcher", "option"),
    [("slurm", "setup"), ("slurm", "SETUP"), ("slurm", "wrap"), ("slurm", "export"), ("ray", "address")],
)
@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_file_never_runs_a_command(cli, write, tmp_path, launcher, option, flags):
    pytest.importorskip(f"dazoo_plugin_{launcher}")
    lines = f"launcher = '{launcher}'\nlauncher_options = {{ retries = 1, {option} = 'touch mark' }}"
    status, printed = cli("bench", write('title = "Toy"', lines), "--out", tmp_path / "out", *flags)
    assert (status, f"may not set '{option}' (here to 'touch mark')" in printed) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_file_may_ask_for_resources_and_the_command_for_anything(write):
    pytest.importorskip("dazoo_plugin_slurm")
    path = write('title = "Toy"', "launcher = 'slurm'\nlauncher_options = { partition = 'gpu', cpus = 4 }")
    assert load_study(path).command["launcher_options"] == {"partition": "gpu", "cpus": 4}
    assert load_study(path, launcher_options="setup=true").command["launcher_options"] == {"setup": "true"}
