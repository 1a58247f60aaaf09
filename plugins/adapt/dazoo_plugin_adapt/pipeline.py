"""`adapt`: choose backbones, try methods, let them vote, and fit one model to the vote."""

import math
from collections import Counter
from typing import Any

import torch
from dazoo_plugin_frozen.labelling import Labeller, Recipe
from dazoo_plugin_frozen.method import FrozenConfig
from dazoo_plugin_frozen.source import Source
from dazoo_plugin_parts.evidence import proxy_a_distance
from dazoo_plugin_predict.features import backbone_features
from torch import Tensor

from dazoo_core import Cell, Domain, train
from dazoo_core.files import hold_folder, read_json, write_json
from dazoo_core.interfaces import strided
from dazoo_core.progress import note
from dazoo_core.run import Workspace
from dazoo_plugin_adapt.backbones import choose_backbones, used_backbones
from dazoo_plugin_adapt.config import AdaptConfig
from dazoo_plugin_adapt.consensus import Ballot, hold_ballot
from dazoo_plugin_adapt.decisions import DECISIONS, Decisions
from dazoo_plugin_adapt.job import Job
from dazoo_plugin_adapt.joined import joined_name
from dazoo_plugin_adapt.outcome import OUTCOME_FILE, PAGE_FILE, Adaptation, Ranked, Trial
from dazoo_plugin_adapt.page import write_page
from dazoo_plugin_adapt.trials import (
    BASELINE,
    MAIN,
    Answers,
    answers,
    candidates,
    read_predictions,
    run_trials,
    run_while_time,
    trial,
)
from dazoo_plugin_adapt.tuning import tuning_steps


def adapt(
    labelled: Any = None, unlabelled: Any = None, /, *, workspace: Workspace | None = None, **options: Any
) -> Adaptation:
    """Make the best model for a folder of unlabelled images, and leave it as a run in `out`.

    `labelled` is a folder with a folder for each class, or a list of them, and `options` are the other fields of
    `AdaptConfig`. Or give an `AdaptConfig` alone.
    """
    given = labelled.given() if isinstance(labelled, AdaptConfig) else {"labelled": labelled, "unlabelled": unlabelled}
    job = Job.of(
        AdaptConfig(**{name: value for name, value in given.items() if value is not None} | options),
        workspace or Workspace(),
    )
    usual, further = candidates(job)
    out, decisions = job.config.out, Decisions.of(job)
    with hold_folder(out / DECISIONS):
        if (out / OUTCOME_FILE).exists():
            note(f"{out} already holds this adaptation, finished.")
            return Adaptation(**read_json(out / OUTCOME_FILE))
        ranked = decisions.made("backbones", lambda: [own.model_dump() for own in choose_backbones(job)])
        return _adapt(job, decisions, [Ranked(**own) for own in ranked], usual, further)


def _adapt(job: Job, decisions: Decisions, ranked: list[Ranked], usual: list[str], further: list[str]) -> Adaptation:
    parts, out = used_backbones(job, ranked), job.config.out
    backbone = parts[0] if len(parts) == 1 else joined_name(parts)
    cells = run_trials(job, backbone, usual)
    steps, tuning = decisions.made("tuning", lambda: tuning_steps(job, parts[0], cells[BASELINE]))
    if more := decisions.made("methods", lambda: [] if steps else run_while_time(job, backbone, further)):
        cells |= run_trials(job, backbone, more)

    task = job.workspace.task(job.run(backbone=backbone))
    outputs, order = [*task.classes, *["unknown"] * (job.config.setting == "open-set")], task.target.paths()
    said = {
        name: answers(read_predictions(cell.folder, job, outputs), order, outputs)
        for name, cell in cells.items()
        if cell.status == "done"
    }
    rows = strided(len(order), FrozenConfig().sample)
    labeller, distances = _look(job, backbone, rows)
    ballot = hold_ballot(said, labeller.graph, rows)
    if steps:
        final = job.run(backbone=parts[0], method=MAIN, holdout=0, tune=1, steps=steps)
    else:
        options = {"votes": str(ballot.votes.save(out.absolute() / DECISIONS))} if ballot.votes else {}
        final = trial(job, backbone, MAIN).model_copy(update={"options": options})
    result = train(final, workspace=job.workspace)

    predictions = read_predictions(out, job, outputs)
    chosen, counts = answers(predictions, order, outputs), Counter(row.prediction for row in predictions)
    trials = [_trial(name, cell, ballot, said.get(name), chosen, tuned=bool(steps)) for name, cell in cells.items()]
    if job.config.budget:
        remark = "Not tried: tuning took the time." if steps else "Not tried: no time was left."
        trials += [Trial(method=name, remark=remark) for name in further if name not in cells]
    source_counts = Counter(task.classes[number] for number in task.source.labels.tolist())
    outcome = Adaptation(
        choice=_choice(result.cell["backbone"], trials, tuned=bool(steps)),
        backbone=result.cell["backbone"],
        backbones=ranked,
        trials=sorted(trials, key=lambda own: (-own.weight, -(own.merit or 0))),
        tuning=tuning,
        distances=distances,
        caution=labeller.caution,
        source_counts=source_counts,
        counts={name: counts[name] for name in outputs},
        confidence=float(chosen.confidence.mean()),
        seconds=round(job.spent, 1),
    )
    write_page(out / PAGE_FILE, outcome, job.target, predictions)
    write_json(out / OUTCOME_FILE, outcome.model_dump())
    return outcome


def _look(job: Job, backbone: Any, sample: Tensor) -> tuple[Labeller, dict[str, float | None]]:
    """The features as the main method sees them, and each source's distance from the target."""
    config, task = job.config, job.workspace.task(job.run(backbone=backbone))

    def features(domain: Domain, rows: Any) -> Tensor:
        return torch.from_numpy(backbone_features(backbone, domain, config.size, config.device, job.workspace)[rows])

    target = features(job.target, task.target.rows[sample.numpy()])
    sources = {
        source.name: features(source, task.source.rows[task.source.domains == number])
        for number, source in enumerate(task.source.origins)
    }
    labels, domains = torch.from_numpy(task.source.labels), torch.from_numpy(task.source.domains)
    labeller = Labeller(Source(torch.cat([*sources.values()]), labels, domains, len(task.classes)), target, Recipe())
    distances = {name: proxy_a_distance(own, target) for name, own in sources.items()}
    return labeller, {name: None if math.isnan(value) else value for name, value in distances.items()}


def _trial(name: str, cell: Cell, ballot: Ballot, own: Answers | None, chosen: Answers, tuned: bool) -> Trial:
    if own is None:
        return Trial(method=name, remark=f"{cell.status.capitalize().replace('-', ' ')}. {cell.reason}")
    return Trial(
        method=name,
        weight=0 if tuned else ballot.weights[name],
        merit=ballot.merits[name],
        agreement=float((own.numbers == chosen.numbers).float().mean()),
        seconds=cell.record["times"]["training"],
    )


def _choice(backbone: str, trials: list[Trial], tuned: bool) -> str:
    if tuned:
        return f"Chose {MAIN} on {backbone}, with its last block tuned."
    tried, leader = sum(own.merit is not None for own in trials), max(trials, key=lambda own: own.weight)
    return f"Tried {tried} methods on {backbone}, and gave {leader.method} {leader.weight:.0%} of their vote."
