"""The one rule by which a command may replace a file."""

import pytest

from dazoo_core import DazooError
from dazoo_core.files import check_outputs, claimed_outputs, hold_folder, write_text


def write(path, text, **options):
    with claimed_outputs(**options):
        write_text(path, text)


def test_an_output_replaces_its_earlier_self_also_after_its_folder_has_moved(tmp_path):
    write(tmp_path / "a" / "table.tex", "first")
    (tmp_path / "a").rename(tmp_path / "b")
    write(tmp_path / "b" / "table.tex", "second")
    assert (tmp_path / "b" / "table.tex").read_text() == "second"


def test_an_output_that_was_edited_or_copied_is_the_users(tmp_path):
    write(tmp_path / "table.tex", "first")
    (tmp_path / "backup.tex").write_text("first")
    (tmp_path / "table.tex").write_text("edited")
    for name in ("table.tex", "backup.tex"):
        with pytest.raises(DazooError, match=name):
            write(tmp_path / name, "second")
    assert (tmp_path / "table.tex").read_text() == "edited"


def test_a_refusal_leaves_none_of_the_blocks_files(tmp_path):
    (tmp_path / "report.md").write_text("\nmine")
    with pytest.raises(DazooError, match="another --out"), claimed_outputs():
        write_text(tmp_path / "report.csv", "new")
        write_text(tmp_path / "report.md", "new")
    assert [path.name for path in tmp_path.iterdir()] == ["report.md"]


def test_folders_and_links_are_refused_and_an_empty_file_is_not(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    (tmp_path / "empty").touch()
    for name in ("folder", "link"):
        with pytest.raises(DazooError, match=name):
            check_outputs([tmp_path / name])
    write(tmp_path / "empty", "new")


def test_a_command_may_recognise_an_earlier_releases_output(tmp_path):
    (tmp_path / "report.md").write_text("# dazoo")
    write(tmp_path / "report.md", "new", recognise=lambda path: path.read_text() == "# dazoo")
    assert (tmp_path / "report.md").read_text() == "new"


def test_holding_a_folder_keeps_a_users_hidden_files(tmp_path):
    for name in (".lock", ".download.partial"):
        (tmp_path / name).write_text("mine")
    with hold_folder(tmp_path):
        pass
    assert [(tmp_path / name).read_text() for name in (".lock", ".download.partial")] == ["mine", "mine"]
