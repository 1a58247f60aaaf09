"""`dazoo import` and `dazoo distill`."""

import shlex
from typing import Any

import click

from dazoo_core.commands import config_options, given, output
from dazoo_core.config import size_text
from dazoo_core.errors import listing
from dazoo_plugin_models.config import DistillConfig, ImportConfig


@click.command("import")
@click.argument("model")
@click.option(
    "--classes",
    metavar="A,B,C|FILE",
    help="The names in the order of the model's outputs. By default, those that come with the model.",
)
@config_options(ImportConfig)
def import_command(model: str, **options: Any) -> None:
    """Make a run from a timm, torchvision or transformers classifier. It needs no images.

    MODEL is a backbone's name whose weights include a classifier, such as resnet18.tv_in1k@mine.pth,
    torchvision:resnet50@mine.pth or hf:FOLDER.
    """
    from dazoo_plugin_models.importing import import_model

    imported = import_model(model, **given(options))
    steps = imported.preprocessing
    mean, std = (",".join(f"{value:g}" for value in values) for values in (imported.mean, imported.std))
    lines = (
        f"Wrote {options['out']}, with {len(imported.classes)} classes: {listing(imported.classes)}.",
        f"Its preprocessing is --fit {steps.fit} --resize {size_text(steps.resize)} --size {size_text(steps.crop)} "
        f"--filter {steps.filter} --mean {mean} --std {std}.",
        "If the model was trained with another, import it again with those options.",
    )
    output.print("\n".join(lines), soft_wrap=True)


@click.command("distill")
@click.argument("run")
@click.argument("images")
@config_options(DistillConfig)
def distill_command(run: str, images: str, **options: Any) -> None:
    """Train a small network on the answers that the model in RUN gives for IMAGES, which need no labels."""
    from dazoo_plugin_models.distilling import distill

    report, out = distill(run, images, **given(options)), options["out"]
    output.print(
        f"The small network agrees with {run} on {report.agreement:.1f}% of {report.held_out:,} held-out images. "
        f"It was trained on {report.trained_on:,} others, and takes {report.megabytes} MB.\n"
        f"To deploy it: dazoo export {shlex.quote(out)} --out model.onnx",
        soft_wrap=True,
    )
