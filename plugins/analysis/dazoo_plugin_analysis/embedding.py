"""`dazoo embed`: a t-SNE of features, and how far apart the domains lie."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_identity.labels import short_label
from dazoo_plugin_parts.evidence import proxy_a_distance
from dazoo_plugin_predict.features import backbone_features
from dazoo_plugin_predict.outputs import run_features
from dazoo_plugin_readers.survey import say_ignored
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from dazoo_core import DazooError, Domain, load_dataset, read_result
from dazoo_core.data import class_names, with_data_objects
from dazoo_core.files import check_outputs, claimed_outputs, write_csv
from dazoo_core.interfaces import match_names
from dazoo_core.run import Workspace

from .config import EmbedConfig
from .picture import FORMATS, draw
from .sampling import part

_COLUMNS = ("path", "domain", "class", "x", "y")
_COMPONENTS, _PERPLEXITY, _ITERATIONS = 50, 30, 500
_MOST_POINTS = 20_000


@dataclass(frozen=True)
class Embedding:
    """Where the picture and its points are, and the gaps between the domains."""

    picture: Path
    points: Path
    distances: list[dict[str, Any]]
    """For each pair: `domains`, and `proxy_a_distance` from 0 (alike) to 2 (apart), or `None` with too few images."""


def embed(config: EmbedConfig | None = None, /, **options: Any) -> Embedding:
    """Plot a backbone's or a run's features by domain and by class. Takes an `EmbedConfig` or its fields."""
    config = EmbedConfig(**_with_images({**(config.given() if config else {}), **options}))
    if (config.run is None) == (config.backbone is None):
        raise DazooError("Give DATA with --backbone NAME, or the folder of a finished run without it.")
    if config.run and config.size:
        raise DazooError("A run has its own image size. Drop --size.")
    picture = config.run / config.out if config.run and "out" not in config.model_fields_set else config.out
    points = _points_file(picture)
    domains, title = _domains(config)

    workspace = Workspace()
    features = [
        run_features(config.run, domain, config.device, workspace)
        if config.run
        else backbone_features(config.backbone, domain, config.size, config.device, workspace)
        for domain in domains
    ]
    if not all(np.isfinite(block).all() for block in features):
        raise DazooError("The features are not finite. Check the weights.")
    distances = [
        {"domains": [a.name, b.name], "proxy_a_distance": None if math.isnan(gap := proxy_a_distance(x, y)) else gap}
        for (a, x), (b, y) in itertools.combinations(zip(domains, features, strict=True), 2)
    ]
    places = tsne(np.concatenate(features))
    names = [domain.name for domain in domains for _ in domain.paths]
    classes, labels = class_names(domains), []
    for domain in domains:
        meant = match_names(domain.labels or (), classes)
        labels += [label and meant[label] for label in domain.labels or [None] * len(domain)]
    paths = (path for domain in domains for path in domain.paths)
    with claimed_outputs():
        draw(picture, short_label(title), places, names, labels)
        write_csv(points, _COLUMNS, zip(paths, names, labels, *places.astype(float).round(3).T.tolist(), strict=True))
    return Embedding(picture, points, distances)


def tsne(features: NDArray[Any]) -> NDArray[Any]:
    """`(n, 2)` places from the leading principal components of the L2-normalised features."""
    unit = normalize(features)
    if np.ptp(unit, axis=0).max() == 0:
        return np.zeros((len(unit), 2))
    unit = np.pad(unit, ((0, 0), (0, max(0, 2 - unit.shape[1]))))
    reduced = PCA(min(_COMPONENTS, *unit.shape), random_state=0).fit_transform(unit)
    perplexity = min(_PERPLEXITY, (len(unit) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=_ITERATIONS, random_state=0).fit_transform(reduced)


def _with_images(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with any images that `data` or `domains` hold turned into a data set and names."""
    read = with_data_objects({"data": options.get("data"), "target": options.get("domains", ())})
    return options | {"data": read["data"], "domains": read["target"]}


def _points_file(picture: Path) -> Path:
    if picture.suffix.lower() not in FORMATS:
        raise DazooError(f"Cannot draw {picture}. End --out in one of: {', '.join(FORMATS)}.")
    points = picture.with_suffix(".csv")
    check_outputs([picture, points])
    return points


def _domains(config: EmbedConfig) -> tuple[list[Domain], str]:
    data, names, title = config.data, config.domains, str(config.backbone)
    if config.run:
        result = read_result(config.run)
        title = f"{result.cell.method} on {result.cell.backbone}"
        if data is None:
            data, trained_on = result.run_config.data, (*result.run_config.source, *result.run_config.target)
            # Without DATA they are paths, which an adaptation gives from its own folder on.
            names = names or tuple(name if data else str((config.run / name).resolve()) for name in trained_on)
    elif not isinstance(config.backbone, str):
        title = getattr(config.backbone, "name", type(config.backbone).__name__)
    dataset = load_dataset(data, names)
    say_ignored(chosen := dataset.named(names) or dataset.domains)
    domains = [part(domain, range(len(domain)), config.images) for domain in chosen if len(domain)]
    count = sum(map(len, domains))
    if count < 4:
        raise DazooError(f"A t-SNE needs at least 4 images, and there are {count}. Give more domains.")
    if count > _MOST_POINTS:
        raise DazooError(f"A t-SNE takes at most {_MOST_POINTS:,} images, not {count:,}. Lower --images or --domains.")
    return domains, title
