"""Memory: `--grad-checkpointing`, and an allocator that spares a CPU its page faults."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("recompute_activations", f"{__name__}.recompute:recompute_activations", "--grad-checkpointing"),
        ExtensionSpec("prepare_memory", f"{__name__}.allocator:prepare_memory", "Ask for huge pages before a run"),
        ExtensionSpec("few_page_faults", f"{__name__}.allocator:few_page_faults", "Keep freed memory during a run"),
        ExtensionSpec(
            "explained_shortage", f"{__name__}.shortage:explained_shortage", "Name the options that need less memory"
        ),
    ]
