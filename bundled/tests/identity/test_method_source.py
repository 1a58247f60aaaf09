"""Every way to edit a method changes its hash, and nothing else does."""

import importlib
import sys

import pytest
from dazoo_plugin_identity.source_code import source_digest

LAYOUTS = {
    "its file": {"own.py": "class M:\n    def loss(self): return @"},
    "an imported function": {"own.py": "from aid import f\nclass M: ...", "aid.py": "def f(): return @"},
    "an imported constant": {"own.py": "from aid import W\nclass M: ...", "aid.py": "W = @"},
    "a late import": {"own.py": "class M:\n    def loss(self):\n        import aid", "aid.py": "W = @"},
    "its base": {"own.py": "import aid\nclass M(aid.B): ...", "aid.py": "class B: weight = @"},
    "its package": {"own/__init__.py": "from .losses import W\nclass M: ...", "own/losses.py": "W = @"},
    "an import by name": {"own/__init__.py": "import importlib\nclass M: ...", "own/losses.py": "W = @"},
}
SCRIPTS = [
    "class M:\n    def loss(self): return @",
    "class M:\n    weight = @",
    "W = {'a': [@]}\nclass M:\n    def loss(self): return W['a']",
    "def f(*, weight=@): return weight\nclass M:\n    def loss(self): return f()",
    "class Part:\n    def f(self): return @\nclass M:\n    def build(self): return Part()",
    "import torch\nW = torch.tensor([@])\nclass M:\n    def loss(self): return W",
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def files(texts, number):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace("@", str(number)))
        importlib.invalidate_caches()

    yield files
    forget()


def forget():
    for name in ("own", "own.losses", "aid"):
        sys.modules.pop(name, None)


def hash_in_a_new_process():
    forget()
    return source_digest(importlib.import_module("own").M)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_changes_the_hash_and_undoing_it_restores_it(write, layout):
    hashes = []
    for number in (1, 2, 1):
        write(LAYOUTS[layout], number)
        hashes.append(hash_in_a_new_process())
    assert hashes[0] == hashes[2] != hashes[1]


def test_every_reload_of_an_edited_module_has_a_new_hash(write):
    write(LAYOUTS["its file"], 0)
    module, hashes = importlib.import_module("own"), set()
    for number in range(8):
        write(LAYOUTS["its file"], number)
        hashes.add(source_digest(importlib.reload(module).M))
    assert len(hashes) == 8


def test_code_that_was_imported_before_an_edit_does_not_pass_for_the_edited(write):
    write(LAYOUTS["its file"], 1)
    stale = importlib.import_module("own").M
    write(LAYOUTS["its file"], 2)
    assert source_digest(stale) != hash_in_a_new_process()


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_class_in_a_script_is_hashed_by_its_own_code(script):
    def hashed(text):
        exec(text, names := {"__name__": "__main__"})
        return source_digest(names["M"])

    first = hashed(script.replace("@", "1"))
    assert first == hashed("seeds = [0, 1, 2]\n" + script.replace("@", "1"))
    assert first != hashed(script.replace("@", "2"))
