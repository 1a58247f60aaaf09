"""Plugins read records by attribute, and leave the names of a run's and a grid's files to the core."""

import ast
import re
from pathlib import Path

import pytest

from dazoo_core.records import GridFolder, RunFolder

ROOT = Path(__file__).parents[1]
PACKAGES = sorted([*ROOT.glob("bundled/dazoo_plugin_*"), *ROOT.glob("plugins/*/dazoo_plugin_*")])
PLACES = [place for folder in (RunFolder("x"), GridFolder("x")) for place in vars(folder).values() if place.name != "x"]
FILES, FOLDERS = ({place.name for place in PLACES if bool(place.suffix) == is_file} for is_file in (True, False))
RECORD = re.compile(r"(.*\.)?(record|stored|result|key|config|read_result\(.*\))|cell\.columns|(?!section).*\.facts")
RECORD_FIELDS = {"cell", "counts", "headline", "history", "identity", "resumed_from", "scores", "times"}
# Other files of the same name: the zoo's table of results, and the weights in a folder that timm wrote.
NAMESAKES = {"dazoo_plugin_backbones": {"model.safetensors"}, "dazoo_plugin_results": {"results.csv"}}


def offences(code):
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Constant(str(text)) if " " not in text and text.rpartition("/")[2] in FILES:
                yield text
            case ast.BinOp(_, ast.Div(), ast.Constant(str(name))) if name in FOLDERS:
                yield name
            case ast.Subscript(owner, ast.Constant(str(key)), ast.Load()) | ast.Call(
                ast.Attribute(owner, "get"), [ast.Constant(str(key)), *_]
            ) if key in RECORD_FIELDS or RECORD.fullmatch(ast.unparse(owner)):
                yield ast.unparse(node)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_plugin_reads_no_record_by_key_and_spells_no_file_of_the_core(package):
    found = [(path.name, offence) for path in package.rglob("*.py") for offence in offences(path.read_bytes())]
    assert [pair for pair in found if pair[1] not in NAMESAKES.get(package.name, ())] == []


@pytest.mark.parametrize(
    "code",
    [
        'cell.record["status"]',
        'cell.columns["seed"]',
        'read_result(run)["selection"]',
        'run.result.config.get("steps")',
        'model.facts["method"]',
        'json.loads(text)["scores"]',
        'out / "model.safetensors"',
        'f"{out}/result.json"',
        'grid / "superseded"',
    ],
)
def test_the_check_finds(code):
    assert list(offences(code))
