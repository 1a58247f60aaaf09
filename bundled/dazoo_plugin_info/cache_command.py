"""`dazoo cache`."""

from collections import Counter

import click

from dazoo_core.data import cache_folder, cache_limit
from dazoo_plugin_info.cache import cache_info, clear_cache


@click.group("cache")
def cache_command() -> None:
    """Show or clear the cache. DAZOO_CACHE moves it, and DAZOO_CACHE_GB limits its size."""


@cache_command.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    sizes: Counter[str] = Counter()
    for entry in cache_info():
        sizes[entry.kind] += entry.bytes
    click.echo(f"{cache_folder()}: {sizes.total() / 1e9:.2f} GB of at most {cache_limit() / 1e9:g} GB")
    for kind, size in sizes.most_common():
        click.echo(f"  {kind}: {size / 1e6:,.1f} MB")


@cache_command.command()
def clear() -> None:
    """Delete everything in the cache. It is computed again when needed."""
    click.echo(f"Freed {clear_cache() / 1e9:.2f} GB in {cache_folder()}")
