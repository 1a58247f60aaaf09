"""A head grid's cells in a bare PyTorch loop on ready features, one after another."""

import itertools
import statistics
import time
from functools import reduce
from operator import add
from types import SimpleNamespace
from typing import Any

import torch
from dazoo_plugin_predict.features import backbone_features
from torch import Tensor, nn

import dazoo_core
from dazoo_core import Batch, Encoder, Task
from dazoo_core.interfaces import LabelledRows, Rows
from dazoo_core.plugins.registry import registry

_STEPS, _BATCH = 500, 32


def bare_grid(data: str, backbone: str, methods: list[str], seeds: int) -> dict[str, Any]:
    """The loop's seconds, on the number of threads that is faster, and each method's mean accuracy."""
    domains = []
    for domain in dazoo_core.load_dataset(data).domains:
        assert domain.labels
        classes = sorted(set(map(str, domain.labels)))
        labels = torch.tensor([classes.index(str(label)) for label in domain.labels])
        domains.append((torch.from_numpy(backbone_features(backbone, domain)), labels))
    pairs = list(itertools.permutations(domains, 2))

    def trial(threads: int) -> float:
        torch.set_num_threads(threads)
        started = time.perf_counter()
        for method in methods:
            train_cell(method, classes, *pairs[0], seed=0)
        return time.perf_counter() - started

    torch.set_num_threads(min((1, torch.get_num_threads()), key=trial))
    started = time.perf_counter()
    accuracy = {
        method: statistics.mean(train_cell(method, classes, *pair, seed) for pair in pairs for seed in range(seeds))
        for method in methods
    }
    return {"seconds": time.perf_counter() - started, "accuracy": accuracy}


def train_cell(
    name: str, classes: list[str], source: tuple[Tensor, Tensor], target: tuple[Tensor, Tensor], seed: int
) -> float:
    """The method's own networks, losses and rates, with plain SGD. Returns the last step's accuracy."""
    torch.manual_seed(seed)
    cls, (features, labels), (unlabelled, truth) = registry().find("methods", name)[0].load(), source, target
    options = cls.config_class()
    task = Task("closed-set", classes, 1, len(features), len(unlabelled), 224, "head")
    method = cls(Encoder(nn.Identity(), features.shape[1], [], True), task, options(**options.head_defaults))
    config = method.config
    optimizer = torch.optim.SGD(
        method.parameters(), config.lr, config.momentum, weight_decay=config.weight_decay, nesterov=True
    )
    for step in range(_STEPS):
        ctx = SimpleNamespace(progress=step / _STEPS)
        optimizer.param_groups[0]["lr"] = config.lr * method.lr_factor(ctx)
        own, other = torch.randint(len(features), (_BATCH,)), torch.randint(len(unlabelled), (_BATCH,))
        batch = Batch(LabelledRows((features[own],), own, own, labels[own]), Rows((unlabelled[other],), other, other))
        for losses in method.step(batch, ctx):
            optimizer.zero_grad()
            reduce(add, losses.values()).backward()
            optimizer.step()
    with torch.no_grad():
        return 100 * float((method.eval()(unlabelled).argmax(dim=1) == truth).float().mean())
