"""The part of `adapt.json` that says how good a model is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dazoo_core.errors import listing
from dazoo_plugin_adapt import estimate, verdict
from dazoo_plugin_adapt.faulty import faulty_images
from dazoo_plugin_adapt.fitting import Fit
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.joined import part_widths
from dazoo_plugin_adapt.labels import CHECK, Labels
from dazoo_plugin_adapt.signs import read_signs
from dazoo_plugin_adapt.tuning import Tuning


def judge(fitted: Fit, tuning: Tuning, inputs: Inputs, labels: Labels, asked: Mapping[int, str]) -> dict[str, Any]:
    """The fields of `Adaptation` that describe the answers. `asked` are the images to label next."""
    signs = read_signs(fitted.features, fitted.adapted, fitted.source, part_widths(fitted.extractor.backbone))
    if tuning.accuracy is not None:  # a tuned backbone has seen the other labelled images
        signs = replace(signs, held_out=tuning.accuracy / 100)
    answers, faulty = fitted.adapted.probabilities.argmax(1), faulty_images(inputs, fitted.features)
    counts = dict(zip(inputs.answers, answers.bincount(minlength=len(inputs.answers)).tolist(), strict=True))
    warnings = verdict.warnings(signs, counts, inputs.classes)
    if faulty.images:
        examples = listing((inputs.short_paths[image] for image in faulty.images), 3)
        warnings.insert(0, f"Some images are blank or noise, so their answers mean nothing: {examples}.")
    if checked := [int(answers[image]) == label.answer for image, label in labels.items() if label.purpose == CHECK]:
        accuracy = estimate.from_labels(sum(checked), len(checked))
        warnings = verdict.check_warnings(sum(checked), len(checked)) + warnings
    else:
        accuracy = estimate.from_signs(signs, faulty.share, inputs.config.setting == "open-set")
    to_check = sum(purpose == CHECK for purpose in asked.values())
    shares = {
        "held_out_accuracy": signs.held_out,
        "agreement": signs.agreement,
        "names_accuracy": fitted.names_accuracy,
    }
    return {name: share and round(100 * share, 1) for name, share in shares.items()} | {
        "verdict": verdict.verdict(accuracy, bool(warnings)),
        "next_step": verdict.next_step(accuracy, len(asked) - to_check, to_check),
        "estimate": accuracy,
        "warnings": warnings,
        "remarks": [remark for remark in verdict.class_remarks(counts, inputs.classes) if remark not in warnings],
        "counts": counts,
    }
