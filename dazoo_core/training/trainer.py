"""The one training loop."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from dazoo_core.data.feed import Loaded
from dazoo_core.data.threads import in_threads
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.step import Answer, Batch, Stage
from dazoo_core.nn.parallel import rank, sharded_batches
from dazoo_core.progress import duration, note, progress_bar
from dazoo_core.records import RunFolder
from dazoo_core.training.checkpoint import Checkpoint
from dazoo_core.training.context import Feeds, StepContext
from dazoo_core.training.curves import Curves
from dazoo_core.training.distributed import highest
from dazoo_core.training.evaluation import method_outputs
from dazoo_core.training.interrupts import Interrupted, deferred_interrupts
from dazoo_core.training.selection import Selector
from dazoo_core.training.updates import Updater

_CURVE_POINTS = 50
_LONGEST_POINT = 100
_CURVE_SECONDS = 3  # often enough to watch a run, and too seldom to slow it
_LONG_RUN_SECONDS = 3600
_TIMED_STEPS = (2, 5)
_SAVING_SHARE = 0.02


@dataclass(frozen=True)
class Course:
    """How long to train, and when and where to save."""

    stages: Sequence[Stage]
    steps: int
    evaluations: int
    clip: float | None
    folders: Sequence[Path]
    """Each gets the curves; the first also the checkpoint."""
    fingerprint: str
    checkpoint_seconds: float

    def lengths(self, pass_steps: int) -> list[int]:
        """Each stage's steps, given those of one pass over the target. One with a share gets at least one."""
        shares = [0 if stage.passes else stage.share for stage in self.stages]
        ends = [0, *(round(self.steps * end / (sum(shares) or 1)) for end in itertools.accumulate(shares))]
        spans = zip(self.stages, shares, itertools.pairwise(ends), strict=True)
        return [stage.passes * pass_steps or max(b - a, share > 0) for stage, share, (a, b) in spans]


class Trainer:
    """Runs a method's stages on its feeds, and has each selector judge the last stage's checkpoints."""

    def __init__(
        self, method: Method, feeds: Feeds, selectors: Sequence[Selector], course: Course, device: torch.device
    ) -> None:
        self.method, self.feeds, self.selectors, self.course, self.device = (method, feeds, selectors, course, device)
        self.updater = Updater(method, device, course.clip)
        self.ctx = StepContext(method, feeds, self.updater)
        self.curves = Curves()
        self.listeners: list[Callable[[], None]] = []
        """Each is called when the curves or the judged checkpoints have grown."""
        path = RunFolder(course.folders[0]).checkpoint
        self.checkpoint = Checkpoint(path, course.fingerprint, method, self.updater, selectors, self.curves, device)
        self._lengths = course.lengths(feeds.target.pass_steps if feeds.target else 0)
        self.total = sum(self._lengths)
        self.resumed_from, self._earlier_seconds = self.checkpoint.restore()
        self.step = self.resumed_from
        self._started = self._timed_from = time.monotonic()
        self._save_due = self._started + course.checkpoint_seconds
        self._curves_due = self._started + _CURVE_SECONDS

    @property
    def seconds(self) -> float:
        """The time spent training and judging, also before a resume."""
        return self._earlier_seconds + time.monotonic() - self._started

    def run(self) -> None:
        """Train to the end. On Ctrl-C or SIGTERM, save and raise `Interrupted`."""
        ctx, start = self.ctx, 0
        with deferred_interrupts() as signals, progress_bar("Training", self.total, self.step) as advance:
            for number, (stage, length) in enumerate(zip(self.course.stages, self._lengths, strict=True)):
                ctx.stage, ctx.steps, ctx.step, ctx.epoch = stage, length, 0, 0
                is_last = number == len(self.course.stages) - 1
                if length:
                    self._run_stage(start, is_last, signals, advance)
                elif self.step == start:
                    self.method.train().before_epoch(ctx)
                    if is_last:
                        self._judge()
                start += length
        self._write_curves()

    def batches(self, steps: range) -> Iterator[Batch]:
        """The current stage's batches for some of the run's steps."""
        feeds = self.ctx.feed("source"), self.ctx.feed("target")

        def load(step: int) -> list[Loaded | None]:
            return [feed.load(step) if feed else None for feed in feeds]

        inline = self.device.type == "cpu" and all(feed.in_memory for feed in feeds if feed)
        for loaded in map(load, steps) if inline else in_threads(load, steps, 1 if self.device.type == "cpu" else 3):
            source, target = (
                feed.rows(side) if feed and side else None for feed, side in zip(feeds, loaded, strict=True)
            )
            yield Batch(source, target)

    def _run_stage(self, start: int, is_last: bool, signals: list[int], advance: Callable[[int], None]) -> None:
        ctx, method, length = self.ctx, self.method.train(), self.ctx.steps
        online = method.stream_answers is not None  # then only the end is judged: before it, answers are missing
        count = (1 if online else self.course.evaluations) if is_last else 0
        judged = {-(-length * number // count) for number in range(1, count + 1)}
        point_every = min(max(self.total // _CURVE_POINTS, 1), _LONGEST_POINT)
        first = start if online and ctx.stage.target else 0  # a stream begins with its stage
        for batch in self.batches(range(self.step - first, start + length - first)):
            ctx.step = self.step - start
            ctx.epoch = ctx.stage.epoch_at(ctx.step, length)
            if ctx.step == 0 or ctx.epoch > ctx.stage.epoch_at(ctx.step - 1, length):
                method.before_epoch(ctx)
            self.updater.scale_rates(method.lr_factor(ctx))
            self.step += 1
            with sharded_batches():
                for update in method.step(batch, ctx):
                    if not isinstance(update, Answer):
                        self.curves.add(self.step, self.updater.apply(update))
                    elif method.stream_answers is not None:
                        method.stream_answers.record(batch.target.indices, update.logits)
            advance(1)
            if self.step % point_every == 0 or ctx.step + 1 in judged or ctx.step + 1 == length:
                self.curves.flush(self.step, ctx.stage.name, self.updater.rates())
                if ctx.step + 1 in judged:
                    self._judge()
                for listener in self.listeners:
                    listener()
                if time.monotonic() >= self._curves_due:
                    self._write_curves()
            if self.step - self.resumed_from in _TIMED_STEPS:
                self._warn_if_long()
            self._save_if_due(signals)

    def _judge(self) -> None:
        validation = None
        if held_out := self.feeds.validation:
            validation = method_outputs(self.method, held_out.plain, self.method.task.classes, None)
            validation = replace(validation, labels=torch.tensor(held_out.labels))
        for selector in self.selectors:
            selector.judge(self.method, self.step, validation)

    def _save_if_due(self, signals: list[int]) -> None:
        now = time.monotonic()
        stop, due = highest(len(signals), int(now >= self._save_due))
        if not (stop or due):
            return
        self.curves.flush(self.step, self.ctx.stage.name, self.updater.rates())
        self.checkpoint.save(self.step, self.seconds)
        self._write_curves()
        if stop:
            raise Interrupted(f"Stopped at step {self.step:,} of {self.total:,}. The same command goes on from there.")
        pause = self.course.checkpoint_seconds
        self._save_due = time.monotonic() + (pause and max(pause, (time.monotonic() - now) / _SAVING_SHARE))

    def _write_curves(self) -> None:
        if rank() == 0:
            self.curves.write(self.course.folders)
        self._curves_due = time.monotonic() + _CURVE_SECONDS

    def _warn_if_long(self) -> None:
        first, last = _TIMED_STEPS
        if self.step - self.resumed_from == first:  # the steps before it warm up
            self._timed_from = time.monotonic()
            return
        left = (time.monotonic() - self._timed_from) / (last - first) * (self.total - self.step)
        if left > _LONG_RUN_SECONDS:
            note(
                f"This run will take about {duration(left)}. "
                "Faster: --tune head, --tune 1, fewer --steps or a smaller --size."
            )
