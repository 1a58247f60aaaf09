"""Write the fixtures of this folder with the dazoo that is installed.

python tests/released/record.py runs            # format-1.zip, which only release 0.1.0 can write
python tests/released/record.py curves          # loss-curves.json, after raising TRAINER_VERSION
python tests/released/record.py curves shot     # one curve, after a change to that method's own code
"""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

from dazoo_plugin_report.api import report

import dazoo_core
from dazoo_core.testing import toy_dataset, write_folders
from dazoo_core.training.checkpoint import Checkpoint

HERE = Path(__file__).parent.absolute()
CURVES = HERE / "loss-curves.json"
SHARED = {"data": "toy", "backbone": "tiny", "batch": 8, "precision": "fp32", "device": "cpu", "threads": 1}
FAMILIES = {
    "source-only": {"augment": "study"},
    "dann": {},
    "cdan": {"tune": "head"},
    "mdd": {"tune": 1},
    "mcc": {"tune": "head", "augment": "flip"},
    "afn": {},
    "dan": {},
    "mcd": {},
    "m3sda": {"source": "red,blue"},
    "fixmatch": {},
    "tffn": {"source": "red,blue"},
    "shot": {"setting": "source-free"},
    "pada": {"setting": "partial", "known": "bars,checks"},
    "osbp": {"setting": "open-set", "known": "bars,checks"},
    "groupdro": {"setting": "generalization", "source": "red,blue"},
    "ddaig": {"setting": "generalization", "source": "red,blue"},
    "iic": {"setting": "clustering"},
}


def record_runs():
    write_folders(toy_dataset(images=8), Path("toy"))
    run = SHARED | {"source": "red", "target": "green", "method": "mcc", "options": {"neck": 8}, "steps": 12}
    dazoo_core.train(**run, out="run")
    save = Checkpoint.save

    def save_and_stop(checkpoint, step, seconds):
        save(checkpoint, step, seconds)
        if step >= 6:
            raise KeyboardInterrupt

    with (
        mock.patch.object(Checkpoint, "save", save_and_stop),
        mock.patch("dazoo_core.training.trainer._SAVING_SHARE", 1e9),
        suppress(KeyboardInterrupt),
    ):
        dazoo_core.train(**run, out="interrupted", checkpoint_seconds=0)
    grid = {"backbones": "tiny", "tune": "head", "tasks": "red:green,red:blue", "options": {"method": {"neck": 8}}}
    dazoo_core.bench(data="toy", methods="source-only,mcc,mixstyle", device="cpu", jobs=1, out="grid", **grid)
    report(grid="grid")
    for lock in list(Path().rglob(".lock")):
        lock.unlink()
    shutil.make_archive(str(HERE / "format-1"), "zip")


def record_curves(methods):
    """Each curve is stored with its run's options, so that a method's new default does not move it."""
    shutil.unpack_archive(HERE / "format-1.zip")
    curves = {curve["run"]["method"]: curve for curve in json.loads(CURVES.read_text())} if CURVES.exists() else {}
    for method in methods or FAMILIES:
        run = SHARED | {"method": method, "source": "red", "target": "green", "steps": 6, "select": "last"}
        run |= FAMILIES[method]
        run["options"] = dazoo_core.train(**run, out=method).config["options"]
        version = getattr(sys.modules.get("dazoo_core.run.identity"), "TRAINER_VERSION", 1)  # 0.1.0 had none
        if not methods and method in curves and curves[method]["trainer_version"] >= version:
            sys.exit("Raise TRAINER_VERSION in dazoo_core/run/identity.py first, or stored results would stay current.")
        points = map(json.loads, Path(method, "curves.jsonl").read_text().splitlines())
        losses = [{name: float(f"{value:.6g}") for name, value in point["losses"].items()} for point in points]
        curves[method] = {"trainer_version": version, "run": run, "losses": losses}
    CURVES.write_text("[\n" + ",\n".join(map(json.dumps, curves.values())) + "\n]\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["runs", "curves"])
    parser.add_argument("methods", nargs="*")
    arguments = parser.parse_args()
    dazoo_core.use_plugin_file(HERE / "tiny.py")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record_runs() if arguments.what == "runs" else record_curves(arguments.methods)
