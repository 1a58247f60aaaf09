import pytest
import torch
import transformers

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone


@pytest.fixture(params=["timm", "hf"])
def transformer(request, tmp_path):
    if request.param == "timm":
        torch.save(build_backbone("test_vit", 32, "random").network.state_dict(), tmp_path / "vit.pt")
        return f"test_vit@{tmp_path / 'vit.pt'}"
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path / "dino")
    return f"hf:{tmp_path / 'dino'}"


@pytest.mark.parametrize("method", ["source-only", "shot"])
def test_only_the_adapters_move_and_the_saved_model_repeats_the_run(transformer, quick, method):
    options = {"backbone": transformer, "size": 32, "steps": 4, "select": "last", "method": method}
    dazoo_core.train(**quick | options, tune="LoRA")
    model = dazoo_core.load(quick["out"])
    tuned = model.method.backbone.layers[1].state_dict()
    frozen = {key.replace(".base_layer", ""): value for key, value in tuned.items() if "lora_" not in key}
    torch.testing.assert_close(frozen, build_backbone(transformer, 32).network.state_dict(), rtol=0, atol=0)
    changes = [value for key, value in tuned.items() if "lora_B" in key]
    assert changes and all(change.any() for change in changes)
    predicted = [row.prediction for row in dazoo_core.predict(model, quick["data"] / "green")]
    rows = (quick["out"] / "predictions.csv").read_text().splitlines()[1:]
    assert predicted == [row.split(",")[2] for row in sorted(rows)]


def test_a_network_without_linear_blocks_is_refused(quick):
    with pytest.raises(DazooError, match="has none"):
        dazoo_core.train(**quick, tune="lora")
