"""Compare `AdaptiveClassifier` with skada's shallow methods on a backbone's features. It needs `pip install skada`.

python -m benchmarks.estimator office31:FOLDER
"""

import importlib
import time
from collections import defaultdict
from statistics import fmean
from typing import Any

import click
import numpy as np
from dazoo_plugin_frozen import AdaptiveClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.adapt_tasks import pairs, read_field

# A weak penalty, since scikit-learn's default underfits unit-length features.
_LOGISTIC = {"C": 100, "max_iter": 300}


def skada_methods() -> dict[str, Any]:
    """Each adapter before the same logistic regression."""
    skada = importlib.import_module("skada")
    adapters = {
        "CORAL": skada.CORALAdapter(),
        "subspace alignment": skada.SubspaceAlignmentAdapter(n_components=128),
        "optimal transport": skada.OTMappingAdapter(),
    }
    return {name: skada.make_da_pipeline(step, LogisticRegression(**_LOGISTIC)) for name, step in adapters.items()}


@click.command(help=__doc__)
@click.argument("data")
@click.option("--backbone", default="resnet50.tv_in1k", show_default=True)
@click.option("--most", default=10**6, help="Use at most this many random images of a domain.")
def main(data: str, backbone: str, most: int) -> None:
    scores, seconds = defaultdict(list), defaultdict[str, float](float)
    for pair in pairs(read_field(data, backbone, None, most), "pairs"):
        source, labels, target = pair.source.numpy(), pair.source_labels.numpy(), pair.target.numpy()
        both, hidden = np.concatenate([source, target]), np.concatenate([labels, np.full(len(target), -1)])
        domains = np.repeat([1, -2], [len(source), len(target)])  # skada's marks of a source and a target
        methods = {
            "AdaptiveClassifier": (AdaptiveClassifier(), (source, labels), {"X_target": target}),
            "no adaptation": (LogisticRegression(**_LOGISTIC), (source, labels), {}),
        } | {name: (model, (both, hidden), {"sample_domain": domains}) for name, model in skada_methods().items()}
        for name, (model, samples, options) in methods.items():
            started = time.process_time()
            answers = model.fit(*samples, **options).predict(target)
            scores[name].append(100 * np.mean(answers == pair.truth.numpy()))
            seconds[name] += time.process_time() - started
    for name, found in scores.items():
        click.echo(f"{name}: accuracy {fmean(found):.1f}, {seconds[name]:.0f} s of CPU")


if __name__ == "__main__":
    main()
