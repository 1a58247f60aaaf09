import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dazoo tra", "plain,train"),
        ("dazoo train --back", "plain,--backbone"),
        ("dazoo bench --methods dann,source-", "plain,dann,source-only"),
        ("dazoo train --setting open", "plain,open-set"),
        ("dazoo train --out ru", "file,ru"),
    ],
)
def test_the_shell_is_offered_commands_options_names_and_paths(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_DAZOO_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split()) - 1))
    assert cli()[1].split() == [offered]
