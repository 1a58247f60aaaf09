"""`dazoo data check`, and `dazoo data fetch` against a server on the loopback interface."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import requests
from dazoo_plugin_datasets.benchmarks import BENCHMARKS
from dazoo_plugin_datasets.check import check_data
from dazoo_plugin_datasets.fetch import fetch
from dazoo_plugin_datasets.miniature import write_miniature
from PIL import Image
from torchvision.datasets import MNIST

from dazoo_core import DazooError, load_dataset, train


@pytest.fixture
def mirror(monkeypatch):
    """Serves `files`, a dict from name to bytes. A name in `cut` is sent only in half."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(name := self.path[1:])
            if name not in server.files:
                return self.send_error(404)
            content = server.files[name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if name in server.cut else content)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.cut, server.asked, server.url = {}, set(), [], f"http://127.0.0.1:{server.server_port}"
    send = requests.Session.send

    def only_here(session, request, **options):
        assert request.url.startswith(server.url)
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", only_here)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def tar(root, *names, mode="w"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name in names:
            archive.add(root / name, name)
    return packed.getvalue()


@pytest.fixture
def visda(mirror, tmp_path):
    root = write_miniature("visda2017", tmp_path / "original")
    mirror.files |= {f"{name}.tar": tar(root, name) for name in ("train", "validation")}
    return mirror


def test_fetch_downloads_once_and_leaves_only_the_data(visda, tmp_path, cli):
    for _ in range(2):
        assert cli("data", "fetch", "visda", "--out", tmp_path / "out", "--mirror", visda.url)[0] == 0
    assert visda.asked == ["train.tar", "validation.tar"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["train", "validation"]
    assert [len(domain) for domain in load_dataset(f"visda:{tmp_path / 'out'}").domains] == [24, 24]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("absent", "404"), ("page", "web page"), ("halfway", "stopped before its end"), ("short", "cut off")],
)
def test_a_failed_download_says_why_and_poisons_nothing(visda, tmp_path, cli, fault, cause):
    good, command = visda.files.pop("validation.tar"), ("data", "fetch", "visda", "--out", tmp_path / "out")
    sent = {"page": b"<!DOCTYPE html><p>Quota exceeded", "halfway": good, "short": good[:2200]}
    visda.files |= {"validation.tar": sent[fault]} if fault in sent else {}
    visda.cut = {"validation.tar"} if fault == "halfway" else set()
    status, printed = cli(*command, "--mirror", visda.url)
    assert status == 1 and cause in printed and "Traceback" not in printed
    with pytest.raises(DazooError, match="was not found"):
        load_dataset(f"visda:{tmp_path / 'out'}")
    visda.files["validation.tar"], visda.cut = good, set()
    assert cli(*command, "--mirror", visda.url)[0] == 0
    assert visda.asked.count("train.tar") == 1


def test_fetch_takes_some_domains_and_adds_others_later(mirror, tmp_path):
    root = write_miniature("domainnet", tmp_path / "original")
    for name in ("clipart", "real"):
        shutil.make_archive(root / name, "zip", root, name)
    mirror.files |= {file.name: file.read_bytes() for file in root.iterdir() if file.is_file()}
    fetch("domainnet", tmp_path / "out", ["c"], mirror.url)
    fetch("domainnet", tmp_path / "out", ["c", "real"], mirror.url)
    assert [domain.name for domain in load_dataset(f"domainnet:{tmp_path / 'out'}").domains] == ["clipart", "real"]
    assert len(mirror.asked) == 6


def test_fetch_unpacks_the_other_benchmarks(mirror, tmp_path):
    wild, terra, cub = (write_miniature(name, tmp_path / name) for name in ("iwildcam", "terra-incognita", "cub"))
    mirror.files = {
        "iwildcam_v2.0.tar.gz": tar(wild / "iwildcam_v2.0", ".", mode="w:gz"),
        "eccv_18_annotations.tar.gz": tar(terra, "eccv_18_annotation_files", mode="w:gz"),
        "eccv_18_all_images_sm.tar.gz": tar(terra, "eccv_18_all_images_sm", mode="w:gz"),
        "CUB_200_2011.tgz": tar(cub, "CUB_200_2011", mode="w:gz"),
    }
    for name, count in ("iwildcam", 2), ("terra-incognita", 4), ("cub", 1):
        assert len(load_dataset(f"{name}:{fetch(name, tmp_path / 'out' / name, mirror=mirror.url)}").domains) == count


def test_a_published_checksum_must_match(mirror, tmp_path, monkeypatch):
    root, digits = write_miniature("digits", tmp_path / "original"), BENCHMARKS["digits"]
    mirror.files = {download.file: (root / download.file).read_bytes() for download in digits.downloads}
    with pytest.raises(DazooError, match="checksum differs"):
        fetch("digits", tmp_path / "out", mirror=mirror.url)
    downloads = [replace(own, md5=hashlib.md5(mirror.files[own.file]).hexdigest()) for own in digits.downloads]
    monkeypatch.setitem(BENCHMARKS, "digits", replace(digits, downloads=downloads))
    assert len(load_dataset(f"digits:{fetch('digits', tmp_path / 'out', mirror=mirror.url)}").domains) == 3


def test_fetch_overwrites_nothing(visda, tmp_path):
    (mine := tmp_path / "out/train/notes.txt").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(DazooError, match="already has train"):
        fetch("visda", tmp_path / "out", mirror=visda.url)
    assert mine.read_text() == "mine"


def test_a_benchmark_without_a_direct_address_names_its_home(mirror, tmp_path):
    with pytest.raises(DazooError, match="hemanthdv"):
        fetch("office-home", tmp_path / "out", mirror=mirror.url)
    assert not mirror.asked and not (tmp_path / "out").exists()


def test_check_counts_a_clean_data_set(toy_folder, cli):
    status, printed = cli("data", "check", toy_folder)
    assert status == 0 and "No problems" in printed
    assert ["bars", "20", "20", "20"] in [line.split() for line in printed.splitlines()]


def test_check_finds_every_kind_of_fault(toy_folder, tmp_path, cli):
    root = shutil.copytree(toy_folder, tmp_path / "toy")
    (root / "green/bars").rename(root / "green/BARS")
    (root / "green/checks").rename(root / "green/ring")
    (root / "red/bars/0.png").write_bytes(b"")
    shutil.copy(root / "red/bars/1.png", root / "green/BARS/leak.png")
    shutil.copy(root / "red/bars/2.png", root / "red/checks/twice.png")
    status, printed = cli("data", "check", root, "--source", "red", "--target", "green", "--json")
    report = json.loads(printed)
    assert status == 1 and report["counts"]["green"] == {"BARS": 21, "columns": 20, "ring": 20}
    assert report["target_only_classes"] == {"green": ["ring"]}
    assert report["missing_classes"] == {"green": ["checks"], "red": ["ring"]}
    assert report["unreadable"][0].startswith(str(root / "red/bars/0.png"))
    assert report["shared"] == [[str(root / "red/bars/1.png"), str(root / "green/BARS/leak.png")]]
    assert report["conflicting"] == [[str(root / "red/bars/2.png"), str(root / "red/checks/twice.png")]]
    status, printed = cli("data", "check", "--source", root / "red", "--target", root / "green")
    assert status == 1 and all(text in printed for text in ("leak.png", "0.png", "twice.png", "open-set"))


def test_check_compares_a_benchmark_with_its_published_counts(tmp_path, cli):
    assert "published count is 1,670" in cli("data", "check", f"pacs:{write_miniature('pacs', tmp_path)}")[1]


def test_check_names_everything_that_train_notes(toy_folder, quick, tmp_path, cli):
    root = shutil.copytree(toy_folder, tmp_path / "Smith, J")
    for copy in "red/checks/twice.png", "green/bars/leak.png", "red/no_label/0.png", "red/.old/0.png", "stray.png":
        (root / copy).parent.mkdir(exist_ok=True)
        shutil.copy(root / "red/bars/0.png", root / copy)
    (root / "green/bars/notes\x1b[2J.txt").touch()
    (root / "green/bars/empty.png").touch()
    Image.effect_noise((64, 64), 40).save(cut := root / "red/bars/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-40])
    findings = train(**quick | {"data": root, "steps": 1}, skip_unreadable=True).inputs
    assert {finding.kind for finding in findings} == {
        "read", "ignored", "skipped", "cut off", "two classes", "left out", "overlap",
    }  # fmt: skip
    printed = cli("data", "check", root, "--source", "red", "--target", "green")[1]
    names = [part for finding in findings for name in finding.names for part in name.split(" = ")]
    assert [name for name in names if name not in printed] == []
    assert "twice.png" in cli("data", "check", "--source", root / "red", "--target", root / "green")[1]


def test_check_takes_images_from_python_and_keeps_classes_apart():
    images = np.arange(3, dtype=np.uint8).reshape(3, 1, 1, 1).repeat(3, axis=3)
    report = check_data(source=(images, ["A", "a", "A-"]), target=images[:1])
    assert report.counts == {"source": {"A": 1, "A-": 1, "a": 1}, "target": {"(unlabelled)": 1}}
    assert report.shared == [("source/0", "target/0")]


def test_check_states_the_range_of_deep_images(tmp_path):
    pytest.importorskip("dazoo_plugin_imaging")
    (tmp_path / "thermal").mkdir()
    Image.fromarray(np.linspace(280, 320, 64, dtype=np.float32).reshape(8, 8)).save(tmp_path / "thermal/0.tif")
    assert check_data(tmp_path).value_ranges["thermal"].startswith("float32 values from 28")


def served_by(server, name, monkeypatch):
    """Points a benchmark's addresses at the test's server, as `/first/FILE` and `/second/FILE`, without checksums."""
    downloads = [
        replace(
            one,
            url=f"{server.url}/first/{one.file}",
            md5=None,
            fallback=one.fallback and f"{server.url}/second/{one.file}",
        )
        for one in BENCHMARKS[name].downloads
    ]
    monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], downloads=downloads))


def test_mnist_comes_from_torchvisions_copy_or_else_from_its_home(mirror, tmp_path, monkeypatch):
    downloads = [one for one in BENCHMARKS["digits"].downloads if "mnist" in one.domains]
    assert [(one.url, one.fallback) for one in downloads] == [
        tuple(address + name for address in MNIST.mirrors) for name, _ in MNIST.resources
    ]
    root = write_miniature("digits", tmp_path / "original")
    mirror.files = {f"second/{one.file}": (root / one.file).read_bytes() for one in downloads}
    served_by(mirror, "digits", monkeypatch)
    assert len(load_dataset(f"digits:{fetch('digits', tmp_path / 'out', ['mnist'])}").domain("mnist")) == 40
    assert [name.partition("/")[0] for name in mirror.asked] == ["first", "second"] * 4


def test_a_host_that_is_often_down_says_so_and_what_else_to_do(mirror, tmp_path, monkeypatch):
    served_by(mirror, "iwildcam", monkeypatch)
    with pytest.raises(DazooError, match=r"404.*down for months.*iwildcam:FOLDER"):
        fetch("iwildcam", tmp_path)


def test_one_archive_brings_several_corruptions(mirror, tmp_path, monkeypatch):
    root = write_miniature("cifar10-c", tmp_path / "original")
    mirror.files = {"first/CIFAR-10-C.tar": tar(root, "CIFAR-10-C")}
    served_by(mirror, "cifar10-c", monkeypatch)
    assert len(load_dataset(f"cifar10-c:{fetch('cifar10-c', tmp_path / 'out', ['fog', 'snow'])}").domains) == 15
    assert len(mirror.asked) == 1
