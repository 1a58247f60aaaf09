"""`dazoo predict` and `dazoo eval`."""

from typing import Any

import click

import dazoo_core
from dazoo_core.commands import output, print_json
from dazoo_core.errors import printable

_device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
_precision = click.option("--precision", help="auto, fp32, bf16 or fp16. By default, the run's.")
_skip = click.option("--skip-unreadable", is_flag=True, help="Leave out images that cannot be read, and name them.")


@click.command("predict")
@click.argument("run")
@click.argument("images", nargs=-1, required=True)
@click.option("--out", metavar="FILE.csv", help="Write a table. Without it, predictions are printed.")
@_device
@_precision
@_skip
def predict_command(run: str, images: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Predict with the model in RUN for image files, folders of them, list files or manifests."""
    rows = dazoo_core.predict(run, images, out, **options)
    if out:
        output.print(f"Wrote {len(rows):,} predictions to {out}", soft_wrap=True)
    else:
        click.echo(printable("\n".join(f"{row.path}\t{row.prediction}\t{row.confidence:.3f}" for row in rows)))


@click.command("eval")
@click.argument("run")
@click.argument("labelled")
@click.option("--target", metavar="DOMAINS", help="Take LABELLED as DATA, and score these of its domains.")
@click.option("--known", metavar="NAMES", help="An open-set or partial split, as for train.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores by domain and metric.")
@_device
@_precision
@_skip
def eval_command(run: str, labelled: str, target: str | None, known: str | None, as_json: bool, **options: Any) -> None:
    """Score the model in RUN on a folder of class folders, a list file, a manifest or NAME:FOLDER."""
    scores = dazoo_core.evaluate(run, labelled, target=target or (), known=known or (), **options)
    if as_json:
        print_json(scores)
        return
    for domain, by_metric in scores.items():
        output.print(
            f"{domain}: " + ", ".join(f"{metric} {value:.1f}" for metric, value in by_metric.items()), soft_wrap=True
        )
