import base64
import csv
import itertools
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from dazoo_plugin_report.api import report
from dazoo_plugin_report.display import backbone_titles, domain_titles
from dazoo_plugin_report.formats.markdown_file import escaped
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import dazoo_core
from dazoo_core.records import CellKey

METHOD, CLASS, BACKBONE = "<b>a&b_c</b>50%", r"[red]$\x$ #1 {~^|*}", "=_net$1$猫é"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def awkward(add_run, tmp_path):
    counts = {"b": {"label": [0, 1, 1], "prediction": [0, 0, 1], "images": [3, 1, 1]}}
    for at, (method, backbone, seed) in enumerate(itertools.product(("source-only", METHOD), ("x", BACKBONE), (0, 1))):
        confusion = {"classes": [CLASS, "a--b"], "counts": counts}
        add_run(90 - at * at, method=method, backbone=backbone, seed=seed, confusion=confusion, rule="oracle")
    add_run(status="failed", method="late")
    return tmp_path


def test_names_stay_text_in_every_format(awkward, cli):
    status, printed = cli("report", awkward, "--format", "html,md,csv", "--tables", "all")
    assert status == 0 and all(text in printed for text in (METHOD, CLASS, "ORACLE"))
    page = Page((awkward / "report.html").read_text("utf-8"))
    markdown = Page(MarkdownIt().enable("table").render((awkward / "report.md").read_text("utf-8")))
    for own in page, markdown:
        assert {METHOD, CLASS, BACKBONE} <= set(own.texts) and not {"b", "script"} & own.tags
    assert page.links and all(link.startswith("data:image/svg+xml") for link in page.links)
    assert all((awkward / link).is_file() for link in markdown.links)
    labels = {text.strip() for text in ElementTree.fromstring(base64.b64decode(page.links[0].split(",")[1])).itertext()}
    assert {f"{METHOD} †", BACKBONE, "† Oracle: chosen with target labels"} <= labels
    with (awkward / "report.csv").open(encoding="utf-8", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["row"], first["value"], first["oracle"]) == (f"'{BACKBONE}", "83.5", "True")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab1 _*`|\\[]()<>&;#!$~:", min_size=1).filter(str.strip))
def test_markdown_shows_any_text_as_it_is(text):
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(f"| {escaped(text)} |\n|---|"))
    assert "".join(page.texts).strip() == " ".join(text.split())


def test_latex_escapes_names(awkward):
    text = report(grid=awkward, format="latex").files[0].read_text("utf-8")
    assert r"\textless{}b\textgreater{}a\&b\_c\textless{}/b\textgreater{}50\%" in text
    assert text.count(r"\toprule") == text.count(r"\bottomrule") > 5


def test_a_latex_table_has_its_own_file_and_a_papers_names(add_run, tmp_path):
    domains, office = ("amazon", "dslr", "webcam"), {"dataset": "office31", "backbone": "resnet50.tv_in1k"}
    for at, (source, target) in enumerate(itertools.permutations(domains, 2)):
        for gain, method in enumerate(("source-only", "dann", "fixmatch:wide", "mine")):
            add_run(60 + at + gain, sources=source, target=target, method=method, **office)
    report(grid=tmp_path, format="latex", names="Mine=Ours & co")
    text = (tmp_path / "report-tables" / "office31-closed-set-head-by-task.tex").read_text("utf-8")
    rows = [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if line.endswith(r"\\")]
    assert rows[0] == ["Method", *(rf"{a}$\rightarrow${b}" for a, b in itertools.permutations("ADW", 2)), "Mean"]
    assert [row[0] for row in rows[1:]] == ["Source-only", "DANN", "FixMatch (wide)", r"Ours \& co"]
    assert rows[2][1:] == ["61.0", "62.0", "63.0", "64.0", "65.0", "66.0", "63.5"]
    assert "with ResNet-50" in text and "A: amazon; D: dslr; W: webcam" in text and text.count(r"\begin{table}") == 1
    with pytest.raises(dazoo_core.DazooError, match="'mime'"):
        report(grid=tmp_path, format="latex", names="mime=Ours")


def test_display_names_never_merge_two_things():
    names = ["mnist", "mnist-m", "svhn", "sketch", "usps", "site1", "site2"]
    keys = [CellKey.model_construct(sources="+".join(names[1:]), target=names[0])]
    titles = domain_titles(keys, {})
    assert [titles[name] for name in names] == ["M", "MM", "Sv", "Sk", "U", "site1", "site2"]
    backbones = ["resnet50.a1", "resnet50.tv", "resnet50.tv@w.pt", "vit_base_patch16_224.mae", "mine"]
    expected = ["ResNet-50 (a1)", "ResNet-50 (tv)", "ResNet-50 (tv@w.pt)", "ViT-B/16", "mine"]
    assert list(backbone_titles(backbones, {}).values()) == expected


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and poppler")
def test_latex_compiles(awkward):
    report(grid=awkward, format="latex")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report.tex"], cwd=awkward, check=True)
    text = subprocess.run(["pdftotext", "report.pdf", "-"], cwd=awkward, capture_output=True, text=True).stdout
    assert re.search(r"<b>a&b_c</b>50%", text) and "[U+732B]" in text
    inputs = "".join(rf"\input{{report-tables/{path.name}}}\clearpage" for path in awkward.glob("report-tables/*"))
    paper = rf"\documentclass[twocolumn]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}"
    (awkward / "paper.tex").write_text(paper + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], cwd=awkward, check=True)


@pytest.mark.slow
def test_a_report_imports_no_torch(awkward):
    code = "import sys, dazoo_plugin_report.api as api; api.report(grid=sys.argv[1]); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, awkward], capture_output=True, text=True).stdout == "False\n"


def test_a_grid_with_nothing_finished_still_has_a_page(add_run, tmp_path):
    add_run(status="started"), add_run(status="not-applicable", method="m")
    add_run(status="not-applicable", setting="partial"), add_run([None], setting="open-set")
    text = report(grid=tmp_path, format="all", select="oracle").files[0].read_text("utf-8")
    assert all(words in text for words in ("to run", "n/a", "No target labels"))


@pytest.mark.parametrize("setting", ["closed-set", "generalization"])
def test_a_real_grid_reads_back_as_it_was_chosen(toy_folder, tmp_path, tables, setting):
    options = {"backbones": "digit-net", "size": 16, "steps": 10, "batch": 8, "tune": "head", "jobs": 1}
    options |= {"methods": "source-only", "tasks": "red:green,red:blue", "setting": setting, "device": "cpu"}
    cells = dazoo_core.bench(data=toy_folder, out=tmp_path, seeds="0,1", **options)
    for rule in None, cells[0].record["selection"]["rule"]:
        found = tables(select=rule)
        (entry,) = found["Backbones and methods"].values()
        assert entry.value == pytest.approx(sum(cell.headline for cell in cells) / 4)
    recalls = [entry.value for entry in found["Recall by class"].values()]
    assert sum(recalls) / 3 == pytest.approx(entry.value)
    (alone,) = tables(grid=cells[0].folder)["Backbones and methods"].values()
    assert alone.value == cells[0].headline
