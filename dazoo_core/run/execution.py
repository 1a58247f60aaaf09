"""Training once, and leaving a run's folder for each plan that shares the training."""

import gc
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import torch

from dazoo_core.config import RunConfig
from dazoo_core.files import digest, whole_file, written_together
from dazoo_core.nn.parallel import rank, sharded_batches
from dazoo_core.plugins.extensions import extension, has_extension, optional_extension
from dazoo_core.records import RunFolder
from dazoo_core.run.assembly import build_feeds, build_method, build_selector, target_images, usable_stages
from dazoo_core.run.model import save_model
from dazoo_core.run.plan import Plan
from dazoo_core.run.results import write_outcome
from dazoo_core.run.workspace import Workspace
from dazoo_core.sizes import height_width
from dazoo_core.training.devices import choose_device, cpu_threads, seeded, tuned_for
from dazoo_core.training.distributed import from_every_process, on_first_process
from dazoo_core.training.selection import Selector
from dazoo_core.training.trainer import Course, Trainer

_LARGE_BATCH_PIXELS = 2**19


def training_threads(config: RunConfig) -> int | None:
    """`None` is all. A head's operations are too small for threads, and one makes it the same on any machine."""
    return config.threads or (1 if config.tune == "head" else None)


def fill_caches(plans: Sequence[Plan], workspace: Workspace) -> None:
    """Decode, and run the frozen trunk on, whatever the plans will read and the cache lacks."""
    with _working_on(choose_device(plans[0].config.device)):
        for plan in plans:
            build_feeds(plan, workspace)
            target_images(plan, workspace)


def execute(plans: Sequence[Plan], workspace: Workspace, trunks: Path | None = None) -> None:
    """Run plans with one `training_key`. Their folders must be held by the caller."""
    first = plans[0]
    device = choose_device(first.config.device)
    large = first.config.tune == "all" and first.batch * math.prod(height_width(first.size)) >= _LARGE_BATCH_PIXELS
    with _working_on(device, large), extension("room_to_compile")() if first.config.compile else nullcontext():
        _execute(plans, workspace, trunks, device)
    if first.config.grad_checkpointing or first.config.compile:
        gc.collect()  # such layers refer to themselves, so a grid would pile up every cell's weights


@contextmanager
def _working_on(device: torch.device, large: bool = False) -> Iterator[None]:
    with (optional_extension("explained_shortage") or nullcontext)(device), tuned_for(device, large):
        yield


def _execute(plans: Sequence[Plan], workspace: Workspace, trunks: Path | None, device: torch.device) -> None:
    first = plans[0]
    config = first.config
    selectors = [build_selector(plan, workspace) for plan in plans]
    threads = training_threads(config)
    with seeded(config.seed, device), ExitStack() as loggers:
        with cpu_threads(threads):
            method = build_method(first, workspace, device)
        stages = usable_stages(first, method)
        feeds = build_feeds(first, workspace)
        for selector in selectors:
            if selector.reads_target:
                selector.images()
        from_every_process(None)  # a wait for another's caches belongs here, where it cannot time out
        fingerprint = digest(list(map(_fingerprint, plans)))
        folders = [plan.config.out for plan in plans]
        course = Course(
            stages, first.steps, first.evaluations, config.clip, folders, fingerprint, config.checkpoint_seconds
        )
        trainer = Trainer(method, feeds, selectors, course, device)
        if rank() == 0 and any(plan.config.logger_names for plan in plans):
            loggers.enter_context(extension("logged")(plans, trainer))
        with cpu_threads(threads):
            trainer.run()
        seconds = trainer.seconds

        def finish(plan: Plan, selector: Selector) -> None:
            outputs = selector.conclude(method)
            _save_pictures(trainer, plan.config.out)
            summary = extension("summarise_run")(plan, trainer, outputs) if has_extension("summarise_run") else {}

            def save() -> None:
                backbone, pipeline = workspace.backbone(config), workspace.pipeline(config, plan.side)
                steps = pipeline.recorded(plan.task.target, plan.task.source)
                shared = trunks and trunks / f"{pipeline.engine.weights_digest}.safetensors"
                with written_together() as pending:
                    save_model(plan.config.out, method, plan.method, backbone, steps, plan.threshold, summary, shared)
                    write_outcome(plan, selector, outputs, trainer, seconds, pending)

            on_first_process(save)

        for plan, selector in zip(plans, selectors, strict=True):
            selector.images()
            from_every_process(None)
            with cpu_threads(threads):
                finish(plan, selector)
    if rank() == 0:
        trainer.checkpoint.path.unlink(missing_ok=True)


def _fingerprint(plan: Plan) -> str:
    """What the checkpoint is marked with. A run that is current keeps its mark, even from an earlier release."""
    cell = RunFolder(plan.config.out).read()
    return (cell.stored if cell and not plan.identity.differences(cell.stored.identity) else plan.record).fingerprint


def _save_pictures(trainer: Trainer, folder: Path) -> None:
    with torch.no_grad(), sharded_batches():
        pictures = trainer.method.eval().pictures(next(trainer.batches(range(1))), trainer.ctx)
    for name, picture in pictures.items() if rank() == 0 else ():
        with whole_file(RunFolder(folder).pictures / f"{name}.png") as scratch:
            picture.save(scratch, "PNG")
