import csv
import shutil

import pytest
from click.testing import CliRunner
from dazoo_plugin_clustering.sheets import contact_sheets, evenly_spaced, sheets_command
from PIL import Image

import dazoo_core
from dazoo_core import Dataset, DazooError, Domain

COLOURS = {(255, 0, 0): 3, (0, 0, 255): 6}
SMALL = {"target": "paint", "backbone": "digit-net", "size": 16, "tune": "head"}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "data" / "paint").mkdir(parents=True)
    for colour, count in COLOURS.items():
        for at in range(count):
            Image.new("RGB", (20 + at, 20), colour).save(tmp_path / "data" / "paint" / f"{colour} {at}.png")
    dazoo_core.train(
        data=tmp_path / "data", out=tmp_path / "run", method="k-means", setting="clustering", clusters=2, **SMALL
    )
    return tmp_path / "run"


def colours(sheet):
    return {colour for _, colour in Image.open(sheet).getcolors(2**24)} & COLOURS.keys()


def test_each_sheet_shows_the_images_of_its_cluster(run):
    result = CliRunner().invoke(sheets_command, [str(run)], catch_exceptions=False)
    assert result.exit_code == 0
    with (run / "predictions.csv").open() as file:
        for row in csv.DictReader(file):
            assert colours(run / "pictures" / f"{row['prediction']}.png") == {Image.open(row["path"]).getpixel((0, 0))}


def test_images_that_are_not_files_come_from_their_data_set(tmp_path):
    def draw(at):
        return Image.new("RGB", (16, 16), list(COLOURS)[at % 2])

    data = Dataset("drawn", [Domain("paint", [f"paint/{at}" for at in range(6)], reader=draw)])
    dazoo_core.train(data=data, out=tmp_path, method="k-means", setting="clustering", clusters=2, **SMALL)
    sheets = contact_sheets(tmp_path, tmp_path / "elsewhere", data=data)
    assert sorted(colour for sheet in sheets for colour in colours(sheet)) == sorted(COLOURS)


def test_a_large_cluster_is_shown_from_end_to_end():
    assert evenly_spaced("abcdefg", 3) == ["a", "d", "g"]
    assert evenly_spaced("ab", 3) == ["a", "b"]
    assert evenly_spaced("ab", 1) == ["a"]


def test_bad_input_is_named(run):
    with pytest.raises(DazooError, match="Change --images"):
        contact_sheets(run, images=0)
    shutil.rmtree(run.parent / "data")
    with pytest.raises(DazooError, match=r"Cannot read .*\.png .* Put the images back"):
        contact_sheets(run)
    (run / "predictions.csv").write_text("path;prediction\n1;2\n")
    with pytest.raises(DazooError, match="is not as the run wrote it"):
        contact_sheets(run)
