"""What the runs of one command share, so that nothing is listed, hashed, loaded or read twice."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from dazoo_core.config import RunConfig, SharedConfig
from dazoo_core.data.index import readable, verified_keys
from dazoo_core.data.inputs import PLAIN, Pipeline, SampleRows
from dazoo_core.data.layouts import load_dataset
from dazoo_core.data.preprocessing import Preprocessing
from dazoo_core.data.samples import Samples
from dazoo_core.data.store import Array
from dazoo_core.data.tasks import TaskData, resolve_task
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.plugins.extensions import extension
from dazoo_core.run.backbones import SplitBackbone, split_backbone
from dazoo_core.sizes import Size
from dazoo_core.training.devices import choose_device as choose_device
from dazoo_core.training.devices import choose_precision

Value = TypeVar("Value")

# How many of the large things stay in memory. A grid runs its cells backbone by backbone.
_KEPT = {"backbone": 2, "pipeline": 2, "start": 1, "table": 24}


class Workspace:
    """Remembers data sets, backbones and inputs. It assumes that no file changes while it lives."""

    def __init__(self) -> None:
        self._memory: dict[str, OrderedDict[Hashable, Any]] = defaultdict(OrderedDict)

    def remembered(self, kind: str, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` returned the first time for this kind and key."""
        memory = self._memory[kind]
        if key not in memory:
            memory[key] = make()
            if len(memory) > _KEPT.get(kind, len(memory)):
                memory.popitem(last=False)
        memory.move_to_end(key)
        return memory[key]

    def dataset(self, config: RunConfig) -> Dataset:
        """The run's data set."""
        if isinstance(config.data, Dataset):
            return config.data
        names = (*config.source, *config.target)
        return self.remembered("dataset", config.data or names, lambda: load_dataset(config.data, names))

    def keys(self, domain: Domain) -> Array:
        """The content hash of each of a domain's images, all of which can be read."""
        return self.remembered("keys", id(domain), lambda: (domain, verified_keys(domain)))[1]

    def readable(self, domain: Domain) -> Domain:
        """The domain without the images that cannot be read."""
        return self.remembered("readable", id(domain), lambda: (domain, readable(domain)))[1]

    def task(self, config: RunConfig) -> TaskData:
        """The run's classes and images."""
        dataset = self.dataset(config)
        classes = self.start(config).classes if config.start else None
        key = (id(dataset), config.source, config.target, config.setting, config.known, config.clusters, config.start)
        draw = config.shots, config.stream, config.seed if config.setting == "semi-supervised" else None
        given = dataset, config, self.keys, classes, self.readable
        return self.remembered("task", (key, draw, config.skip_unreadable), lambda: resolve_task(*given))

    def start(self, config: SharedConfig) -> Any:
        """The saved `Model` that the run starts from."""
        return self.remembered("start", config.start, lambda: extension("load")(config.start))

    def backbone(self, config: RunConfig) -> SplitBackbone:
        """The run's backbone, cut for its tune mode."""
        if config.start:
            return self.start(config).backbone
        given = config.backbone, config.tune, config.size, config.weights
        key = (config.backbone if isinstance(config.backbone, str) else id(config.backbone), *given[1:])
        # The entry holds what was given, so that no other object can take its id.
        return self.remembered("backbone", key, lambda: (given, split_backbone(*given)))[1]

    def pipeline(self, config: RunConfig, side: Size) -> Pipeline:
        """How the run's images become inputs, if they are decoded to `side`. A saved model brings its steps."""
        backbone = self.backbone(config)
        steps = Preprocessing(side, backbone.size, config.fit, bands=config.bands)
        steps = replace(self.start(config).preprocessing if config.start else steps, precision=config.precision)

        def make() -> Pipeline:
            device = choose_device(config.device)
            precision = choose_precision(config.precision, device)
            return Pipeline(steps, backbone.trunk, device, precision)

        return self.remembered("pipeline", (id(backbone.trunk), repr(steps), config.device), make)

    def table(self, pipeline: Pipeline, samples: Samples, recipe: Augmentation = PLAIN, view: int = 0) -> SampleRows:
        """The samples' pixels, or one view of them through the trunk."""
        key = id(pipeline), samples.content, pipeline.trunk and (recipe, view)
        return self.remembered("table", key, lambda: (pipeline, pipeline.table(samples, recipe, view)))[1]
