"""Giving a saved run's batch norm the statistics of the target (AdaBN: Li et al., 2016).

The engine centres only the last layer's features. Without a source to refit on, centring every layer gains far more.
"""

import copy

import torch
from dazoo_plugin_frozen import adapt_features

from dazoo_core import Domain, Model
from dazoo_core.data import Images, Pipeline, Samples
from dazoo_core.interfaces import strided
from dazoo_core.run import choose_device
from dazoo_core.training import choose_precision
from dazoo_plugin_adapt.extractors import saved_extractor
from dazoo_plugin_adapt.fitting import saved_head
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.signs import read_signs

_BATCH = 64  # the statistics of fewer images are too noisy to normalise with
_MOST_IMAGES = 512  # they fix a channel's mean to a few percent of its deviation


def with_target_statistics(model: Model, inputs: Inputs) -> Model:
    """A copy with the target's statistics, if the signs on a sample are better for it. Otherwise the model itself.

    They are worse if the model was trained with frozen batch norm. A target of one class is left as it is, since its
    statistics would be those of the class.
    """
    if len(inputs.target) < _BATCH or not model.backbone.encoder.batch_norms():
        return model
    sample = inputs.target.subset(inputs.order[strided(len(inputs.order), _MOST_IMAGES).numpy()].tolist())
    signs, is_centred = _rehearsal(model, sample, inputs)
    if not is_centred:
        return model
    renewed = _renewed(copy.deepcopy(model), sample, inputs)
    return renewed if _rehearsal(renewed, sample, inputs)[0] > signs else model


def _rehearsal(model: Model, sample: Domain, inputs: Inputs) -> tuple[float, bool]:
    """How good the signs of adapting to the sample are, and whether it can be centred."""
    features = saved_extractor(model, inputs).features(sample)
    adapted = adapt_features(features, None, hints=saved_head(model, sample, features, inputs))
    signs = read_signs(features, adapted, None, ())
    return signs.support + signs.clear, adapted.is_centred


@torch.no_grad()
def _renewed(model: Model, sample: Domain, inputs: Inputs) -> Model:
    device, encoder = choose_device(inputs.config.device), model.backbone.encoder
    samples = Samples.unlabelled([sample], [inputs.workspace.keys(sample)])
    pipeline = Pipeline(model.preprocessing, model.backbone.trunk, device, choose_precision("fp32", device))
    positions = torch.arange(len(sample))
    batches = [batch.numpy() for batch in positions.tensor_split(len(sample) // _BATCH)]
    encoder.to(device)
    for done, batch in enumerate(Images(pipeline, pipeline.table(samples), positions.numpy()).inputs(batches), 1):
        for layer in encoder.batch_norms():
            layer.train().momentum = 1 / done
        encoder(batch)
    return model.cpu().eval()
