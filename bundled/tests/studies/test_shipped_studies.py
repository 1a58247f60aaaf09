"""Each file in studies/ passes a dry run on miniature data, with no download."""

import re
import tomllib
from pathlib import Path
from unittest import mock

import pytest
import timm
import torch

from dazoo_core import dry_run, load_study
from dazoo_core.run import Workspace

miniature = pytest.importorskip("dazoo_plugin_datasets.miniature")
write_miniature = miniature.write_miniature

FOLDER = Path(__file__).parents[3] / "studies"
SEARCH = 6
# The number of cells, and of published values.
EXPECTED = {
    "table-1": (7 * 10 * SEARCH, 7 * 10),
    "table-2": (8 * 10 * SEARCH, 8 * 4),
    "table-3": (8 * 3 + 7 * 5 + 5 * 8 * SEARCH, 8 * 3 + 7 * 5 + 5 * 8),
    "table-4": (2 * 10 * (5 + SEARCH), 2 * 10 * 6),
    "table-6": (13 * 10 * SEARCH, 13 * 10),
    "table-7": (11 * 12 * SEARCH, 11 * 12),
    "table-8": (11 * 30 * SEARCH, 11 * 30),
    "figure-4": (4 * 11, 0),
    "open-set": (3 * 19, 3 * 6 + 2 * 12 + 1 + 3 * 4),
    "ddaig": (2 * 12, 3),
    "acids": (3 * 11, 3 * 11),
}
# These are run again whenever a method changes, and one has every installed method, so their cells are not counted.
REPRODUCTIONS = ("digits", "office31", "pacs")
FROM_SCRATCH = {"digit-net", "lenet", "lenet:colour"}
CHECKPOINTS = {
    "moco_v2_800ep_pretrain.pth.tar": ("resnet50", {}, "state_dict.module.encoder_q."),
    "swav_800ep_pretrain.pth.tar": ("resnet50", {}, "module."),
    "dino_resnet50_pretrain.pth": ("resnet50", {}, ""),
    "ALBEF.pth": ("deit_base_patch16_224", {"img_size": 256}, "model.visual_encoder."),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A folder with the checkpoint files, whose tensors have the right shapes and share one value."""
    folder = tmp_path_factory.mktemp("studies")
    for file, (name, options, prefix) in CHECKPOINTS.items():
        with torch.device("meta"):
            state = timm.create_model(name, num_classes=0, **options).state_dict()
        zero = torch.zeros(())
        torch.save({prefix + key: zero.expand(tensor.shape) for key, tensor in state.items()}, folder / file)
    return folder


@pytest.fixture(scope="module")
def workspace():
    return Workspace()


def on_miniatures(file, root, workspace, **options):
    stored = tomllib.loads(file.read_text(encoding="utf-8"))
    names = {grid["data"] for grid in (stored, *stored.get("grid", ())) if "data" in grid}
    for name in names:
        if not (root / name).exists():
            with mock.patch.object(miniature, "_EACH", 4 if name == "office31" else 2):  # three shots, and one more
                write_miniature(name, root / name)
    data = [f"{name}:{root / name}" for name in names]
    # Most miniatures have two images of each class, of which only a half can be held out.
    return load_study(file, data=data, weights_folder=root, workspace=workspace, device="cpu", holdout=0.5, **options)


def assert_every_cell_can_run(name, cells):
    """Only the grid of all methods on Office-31's frozen pairs may have some that do not apply."""
    for cell in cells:
        has_all_methods = (name, cell.columns["setting"], cell.columns["tune"]) == ("office31", "closed-set", "head")
        excused = has_all_methods and "+" not in cell.columns["sources"] and cell.status == "not-applicable"
        assert cell.status == "to-run" or excused, cell


def test_every_file_is_tested_and_in_the_manual():
    page = (FOLDER.parent / "docs" / "studies.md").read_text(encoding="utf-8")
    names = {file.stem for file in FOLDER.glob("*.toml")}
    assert names == {*EXPECTED, *REPRODUCTIONS}
    assert all(f"| `{name}` |" in page for name in names)


@pytest.mark.parametrize("name", [*EXPECTED, *REPRODUCTIONS])
def test_a_dry_run_on_a_small_backbone(name, root, workspace):
    small = {} if name == "digits" else {"backbones": "test_resnet", "size": 32}
    study = on_miniatures(FOLDER / f"{name}.toml", root, workspace, **small)
    assert_every_cell_can_run(name, dry_run(study.cells, workspace=workspace, patience=0).cells)


def test_domainnet_and_visda_have_tllibs_recipes(root, workspace):
    def recipes(name, data):
        cells = on_miniatures(FOLDER / f"{name}.toml", root, workspace).cells
        return {
            cell.method: (cell.steps, cell.options.get("decay"), cell.augment) for cell in cells if data in cell.data
        }

    domainnet, visda = recipes("table-4", "domainnet:"), recipes("open-set", "visda2017:")
    assert [domainnet[name][:2] for name in ("dann", "afn", "mdd")] == [(75_000, 75), (75_000, None), (200_000, 40)]
    assert (visda["dann"], visda["osbp:literal"]) == ((15_000, 15, "centre"), (30_000, 9, "centre"))


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.toml")), ids=lambda file: file.stem)
def test_a_dry_run_as_shipped(file, root, workspace):
    study = on_miniatures(file, root, workspace)
    estimate = dry_run(study.cells, workspace=workspace, patience=0)
    assert_every_cell_can_run(file.stem, estimate.cells)
    assert estimate.bytes > 0
    if file.stem in EXPECTED:
        assert (len(study.cells), len(study.published)) == EXPECTED[file.stem]
    columns = [cell.columns for cell in estimate.cells if cell.status == "to-run"]
    for entry in study.published:
        assert any(all(entry.get(key, value) == value for key, value in own.items()) for own in columns), entry
    for name in {cell.backbone.partition("@")[0] for cell in study.cells} - FROM_SCRATCH:
        assert re.fullmatch(r"\w+\.\w+", name) and timm.models.get_pretrained_cfg(name).has_weights


def test_a_study_asks_for_its_data_and_leaves_out_the_rest(cli, root):
    status, printed = cli("bench", FOLDER / "ddaig.toml", "--dry-run")
    assert (status, "--data pacs:FOLDER --data office-home:FOLDER" in printed) == (1, True)
    folder = write_miniature("digits-dg", root / "alone")
    status, printed = cli("bench", FOLDER / "ddaig.toml", "--dry-run", "--data", f"digits-dg:{folder}")
    assert (status, "Left out pacs, office-home" in printed, "8 cells" in printed) == (0, True, True)
    assert "Did you mean 'digits-dg'" in cli("bench", FOLDER / "ddaig.toml", "--data", f"digit-dg:{folder}")[1]


def test_each_backbone_in_the_manual_is_pinned_and_each_in_a_table_is_in_the_manual():
    page = (FOLDER.parent / "docs" / "backbones.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`(.+?)`", page.partition("## The study's backbones")[2].partition("\n## ")[0]))
    assert all("." in name and timm.models.get_pretrained_cfg(name.partition("@")[0]).has_weights for name in listed)
    for file in FOLDER.glob("table-*.toml"):
        stored = tomllib.loads(file.read_text(encoding="utf-8"))
        assert {name for grid in (stored, *stored["grid"]) for name in grid.get("backbones", ())} <= listed
