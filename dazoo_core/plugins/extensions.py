"""Extensions: functions and classes that the core calls by name, and that a plugin supplies.

Each is also an attribute of this module, which is how `dazoo_core` exports some of them at its top level.
"""

from typing import Any

from dazoo_core.plugins.registry import registry


def extension(name: str) -> Any:
    """The object that a plugin supplies under a name.

    Args:
        name: The name of an `ExtensionSpec`.

    Returns:
        The spec's target. If no installed plugin offers it, a `DazooError` says which one to install.

    Example:
        >>> study = extension("load_study")("study.toml")
    """
    return registry().find("extensions", name)[0].load()


def has_extension(name: str) -> bool:
    """Whether an installed plugin supplies that name, for a feature that the core can do without."""
    return name in registry().names("extensions")


def optional_extension(name: str) -> Any:
    """Like `extension`, but `None` if no installed plugin offers it."""
    return extension(name) if has_extension(name) else None


def __getattr__(name: str) -> Any:
    # The import system asks for `__path__`, which must not start a discovery.
    if name.startswith("_") or not has_extension(name):
        raise AttributeError(f"No plugin that is loaded supplies {name!r}. See `dazoo list plugins`.")
    return extension(name)
