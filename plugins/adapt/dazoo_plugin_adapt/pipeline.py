"""`adapt`: read the inputs, fit a classifier, judge it, and write one round."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from dazoo_plugin_models import store_run
from dazoo_plugin_readers.survey import say_findings

from dazoo_core import DazooError, Domain
from dazoo_core.data import absolute
from dazoo_core.errors import listing
from dazoo_core.files import digest, hold_folder
from dazoo_core.progress import note
from dazoo_core.records import RunFolder
from dazoo_core.run import Workspace
from dazoo_plugin_adapt import rounds
from dazoo_plugin_adapt.batch_norm import with_target_statistics
from dazoo_plugin_adapt.config import AdaptConfig
from dazoo_plugin_adapt.extractors import Extractor, backbones_to_join, frozen_extractor, one_backbone, saved_extractor
from dazoo_plugin_adapt.fitting import Fit, fit, read_source
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.judgement import judge
from dazoo_plugin_adapt.labels import LEARN, Labels, read_labels, read_purposes, write_labels, write_request
from dazoo_plugin_adapt.opinions import asked_methods, second_opinions
from dazoo_plugin_adapt.outcome import LABELS_USED_FILE, PAGE_FILE, TO_LABEL_FILE, Adaptation
from dazoo_plugin_adapt.page import write_page
from dazoo_plugin_adapt.picks import to_label
from dazoo_plugin_adapt.tuning import Tuning, tune

METHOD = "graph-self-training"


def adapt(
    labelled: Any = None, unlabelled: Any = None, /, *, workspace: Workspace | None = None, **options: Any
) -> Adaptation:
    """Make a model for some unlabelled images, leave it as a run in `out`, and say how far to trust it.

    Args:
        labelled: A folder with a folder for each class, other labelled images such as `(X, y)`, or a list of folders.
            With `start` it may be left out. An `AdaptConfig` here stands for all arguments.
        unlabelled: The images to adapt to, in any form that `predict` takes.
        workspace: Pass one to several calls, and their backbones are loaded once.
        **options: The other fields of `AdaptConfig`, such as `out` and `labels`.

    Returns:
        What is also in `adapt.json`: the verdict, the range for the accuracy and the warnings.

    Example:
        >>> outcome = adapt("lab", "field", out="runs/field")
        >>> outcome.estimate.low, outcome.estimate.high, outcome.warnings
    """
    if unlabelled is None and "unlabelled" not in options and not isinstance(labelled, AdaptConfig):
        labelled, unlabelled = None, labelled
    given = labelled.given() if isinstance(labelled, AdaptConfig) else {"labelled": labelled, "unlabelled": unlabelled}
    config = AdaptConfig(**{name: value for name, value in given.items() if value is not None} | options)
    rounds.check_folder(out := config.out)
    inputs = Inputs(config, workspace or Workspace())
    say_findings(inputs.findings)
    methods, new_labels = asked_methods(inputs), _new_labels(inputs)
    parts = [] if inputs.start else backbones_to_join(inputs)
    extractor = saved_extractor(inputs.start, inputs) if inputs.start else frozen_extractor(one_backbone(parts), inputs)
    request = inputs.hashes() | {"backbone or weights": digest(extractor.backbone.name, extractor.backbone.digest)}
    with hold_folder(out):
        rounds.finish_round(out)
        if earlier := rounds.newest_round(out):
            rounds.check_same_request(out, earlier, request)
        labels = (read_labels(out / LABELS_USED_FILE, inputs, {}) if earlier else {}) | new_labels
        round_hash = digest(sorted(labels.items()), config.budget)
        if earlier and earlier.round_hash == round_hash and _is_whole(out):
            note(f"{out} already holds this adaptation, finished{', with these labels' * bool(config.labels)}.")
            return earlier
        fitted, tuning = _fit(inputs, extractor, parts, labels)
        probabilities = fitted.adapted.probabilities
        answers = [inputs.answers[number] for number in probabilities.argmax(1).tolist()]
        purposes = to_label(fitted.features, probabilities, len(inputs.classes), labels, config.seed)
        learnt = sum(label.purpose == LEARN for label in labels.values())
        outcome = Adaptation(
            **judge(fitted, tuning, inputs, labels, purposes),
            choice=_choice(fitted, inputs, learnt),
            round=earlier.round + 1 if earlier else 1,
            backbone=fitted.extractor.backbone.name,
            second_opinions=second_opinions(inputs, one_backbone(parts), methods, answers) if methods else {},
            learn_labels=learnt,
            tuning=tuning.sentence,
            source_counts=Counter(inputs.classes[at] for at in (inputs.labelled.labels if inputs.labelled else ())),
            inputs=[finding.text for finding in inputs.findings],
            seconds=round(inputs.spent, 1),
            request=request,
            round_hash=round_hash,
        )
        with rounds.next_round(out) as folder:
            _store(folder, fitted, inputs)
            write_labels(folder / LABELS_USED_FILE, labels, inputs)
            write_request(folder / TO_LABEL_FILE, purposes, inputs)
            write_page(folder / PAGE_FILE, outcome, inputs, purposes)
            rounds.write_outcome(folder, outcome)
    return outcome


def _new_labels(inputs: Inputs) -> Labels:
    if not (file := inputs.config.labels):
        return {}
    asked = inputs.config.out / TO_LABEL_FILE
    labels = read_labels(
        file, inputs, read_purposes(asked, inputs) if asked.exists() and not asked.samefile(file) else {}
    )
    if not labels and not (inputs.config.out / rounds.ROUNDS).exists():
        raise DazooError(f"{file} has no label yet. Fill in its `label` column, and save it.")
    return labels


def _is_whole(out: Path) -> bool:
    folder = RunFolder(out)
    damage = folder.damage(cell.stored) if (cell := folder.read()) else ["the result is missing"]
    if damage := damage + [f"{name} is missing" for name in (PAGE_FILE, TO_LABEL_FILE) if not (out / name).exists()]:
        note(f"In {out}, {listing(damage)}, so a further round is made.")
    return not damage


def _fit(inputs: Inputs, extractor: Extractor, parts: list[Any], labels: Labels) -> tuple[Fit, Tuning]:
    source = read_source(extractor, inputs)
    tuning = Tuning("The backbone is frozen." + " With --budget, it is tuned if that pays." * (not inputs.start))
    if inputs.start and not source and (renewed := with_target_statistics(inputs.start, inputs)) is not inputs.start:
        inputs.start, extractor = renewed, saved_extractor(renewed, inputs)
        tuning = Tuning("The backbone's batch norm now has the statistics of these images.")
    if inputs.config.budget and source:
        tuning = tune(inputs, parts[-1], 100 * source.held_out_accuracy)
    if tuning.model:
        extractor = saved_extractor(tuning.model, inputs)
        source = read_source(extractor, inputs)
    return fit(extractor, source, inputs, labels), tuning


def _choice(fitted: Fit, inputs: Inputs, learnt: int) -> str:
    evidence = {
        "the saved run's answers": inputs.start,
        f"{len(inputs.labelled or ()):,} labelled images": inputs.labelled,
        "the class names": fitted.names_accuracy is not None,
        f"{learnt:,} of your labels": learnt,
    }
    used = " and ".join(name for name, is_used in evidence.items() if is_used)
    return f"Fitted a classifier on {fitted.extractor.backbone.name} to {used}."


def _store(folder: Path, fitted: Fit, inputs: Inputs) -> None:
    extractor, method = fitted.extractor, fitted.extractor.method(inputs)
    method.readout.take(fitted.adapted.classifier)
    target = Domain(inputs.target.name, inputs.paths)
    outputs: dict[str, Any] = {"probabilities": fitted.adapted.probabilities, "features": fitted.features}
    store_run(
        folder,
        extractor.backbone,
        method,
        METHOD,
        extractor.preprocessing(),
        target=target,
        config=_places(inputs),
        **outputs,
    )


def _places(inputs: Inputs) -> dict[str, list[str]]:
    """The images' folders as seen from the run's, by which `dazoo embed` finds them again."""
    config = inputs.config
    return {
        role: [
            os.path.relpath(absolute(path).resolve(), config.out.resolve())
            for path in given
            if isinstance(path, str | Path)
        ]
        for role, given in {"source": config.labelled, "target": [config.unlabelled]}.items()
    }
