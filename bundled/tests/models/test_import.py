import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers as tf
from dazoo_plugin_models import import_model
from dazoo_plugin_models.class_names import given_names
from PIL import Image
from torch import nn
from torchvision import transforms

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone

NAMES = ["columns", "bars", "checks"]  # not in alphabetical order
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32, "patch_size": 8}
NORMALISE = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """JPEGs of several shapes, large enough that a reduced decoding would show."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number, size in enumerate([(200, 130), (141, 190), (150, 150), (177, 131)]):
        Image.fromarray(random.integers(256, size=(9, 9, 3), dtype=np.uint8)).resize(size).save(
            folder / f"{number}.jpg"
        )
    return sorted(folder.iterdir())


def sensitive(model, side=32):
    """A new network gives every image the same answer, which would hide wrong pixels."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        nn.init.normal_(weight, *((0, weight[0].numel() ** -0.5) if weight.ndim > 1 else ("weight" in name, 0.1)))
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(16, 3, side, side))
    return model.eval()


def assert_repeats(run, photos, model, transform):
    with torch.no_grad():
        outputs = model(torch.stack([transform(Image.open(photo)) for photo in photos]))
    confidence, numbers = getattr(outputs, "logits", outputs).softmax(1).max(1)
    rows = dazoo_core.predict(run, photos)
    assert confidence.std() > 1e-3
    assert [row.prediction for row in rows] == [NAMES[number] for number in numbers]
    assert [row.confidence for row in rows] == pytest.approx(confidence.tolist(), abs=1e-4)
    assert bytes(run.parent) not in (run / "model.safetensors").read_bytes() + (run / "result.json").read_bytes()


@pytest.mark.parametrize(("name", "options"), [("test_resnet", {}), ("test_vit", {"img_size": 32})])
def test_a_timm_model_repeats_its_probabilities(name, options, photos, tmp_path, cli):
    model = sensitive(timm.create_model(name, num_classes=3, **options))
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(model).state_dict()}, file := tmp_path / "mine.pth")
    status, printed = cli(
        "import", f"{name}@{file}", "--classes", ", ".join(NAMES), "--size", 32, "--out", tmp_path / "run"
    )
    assert status == 0 and "--fit crop --resize 33 --size 32" in printed
    file.unlink()
    transform = timm.data.create_transform(**timm.data.resolve_data_config({"input_size": (3, 32, 32)}, model=model))
    assert_repeats(tmp_path / "run", photos, model, transform)


def test_a_torchvision_model_repeats_its_probabilities_with_the_usual_or_other_transforms(photos, tmp_path):
    model = torchvision.models.shufflenet_v2_x0_5()
    model.fc = nn.Sequential(nn.Dropout(), nn.Linear(1024, 3))
    sensitive(model, 56).fc[1].weight.data *= 0.1  # or it would be sure of every image
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    (tmp_path / "names.txt").write_text("\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n", "utf-8")
    name = f"torchvision:shufflenet_v2_x0_5@{tmp_path / 'mine.pth'}"
    import_model(name, tmp_path / "usual", tmp_path / "names.txt", size=56)
    usual = transforms.Compose([transforms.Resize(64), transforms.CenterCrop(56), *NORMALISE])
    assert_repeats(tmp_path / "usual", photos, model, usual)
    import_model(name, tmp_path / "other", NAMES, size="48x32", fit="squash", mean="0,0,0", std="1,1,1", tune=1)
    other = transforms.Compose([transforms.Resize((48, 32)), transforms.ToTensor()])
    assert_repeats(tmp_path / "other", photos, model, other)


def save_transformers(kind, folder):
    names = {"id2label": dict(enumerate(NAMES))}
    if kind == "vit":
        model = tf.ViTForImageClassification(tf.ViTConfig(**VIT, image_size=32, **names))
        processor = tf.ViTImageProcessorPil(size={"height": 32, "width": 32})
    elif kind == "dinov2":
        model = tf.Dinov2ForImageClassification(tf.Dinov2Config(**VIT, image_size=32, **names))
        processor = tf.BitImageProcessorPil(size={"shortest_edge": 39}, crop_size=32)
    else:
        model = tf.ResNetForImageClassification(tf.ResNetConfig(hidden_sizes=[16, 16], depths=[1, 1], **names))
        processor = tf.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    sensitive(model).save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("kind", ["vit", "dinov2", "resnet"])
def test_a_transformers_model_repeats_its_probabilities_under_its_names(kind, photos, tmp_path):
    model, processor = save_transformers(kind, tmp_path / "mine")
    assert import_model(f"hf:{tmp_path / 'mine'}", tmp_path / "run").classes == NAMES
    (tmp_path / "mine").rename(tmp_path / "gone")
    assert_repeats(tmp_path / "run", photos, model, lambda image: processor(image, return_tensors="pt").pixel_values[0])


def test_names_in_another_order_and_preprocessing_that_dazoo_lacks_are_refused(tmp_path):
    save_transformers("vit", folder := tmp_path / "mine")
    with pytest.raises(DazooError, match="another order: columns, bars"):
        import_model(f"hf:{folder}", tmp_path / "run", sorted(NAMES))
    tf.MobileViTImageProcessorPil(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder)  # BGR
    with pytest.raises(DazooError, match="cannot repeat"):
        import_model(f"hf:{folder}", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.fixture
def digit_net(tmp_path):
    """Saves a digit-net with some further layers. Returns its name and the whole model."""

    def save(**layers):
        model = build_backbone("digit-net", 16).network.eval()
        for name, layer in layers.items():
            model.add_module(name, layer)
        torch.save(model.state_dict(), tmp_path / "mine.pth")
        return f"digit-net@{tmp_path / 'mine.pth'}", model

    return save


def test_one_logit_is_a_sigmoid_for_the_second_class(digit_net, tmp_path):
    (name, model), images = digit_net(fc=nn.Linear(64, 1)), torch.rand(3, 3, 16, 16)
    imported = import_model(name, tmp_path / "run", "healthy,ill", size=16)
    torch.testing.assert_close(imported(images)[:, 1:], model(2 * images - 1).sigmoid())


@pytest.mark.parametrize(
    ("layers", "classes", "message"),
    [
        ({"fc": nn.Linear(64, 3)}, "a,b", "tells 3 classes apart, and --classes names 2"),
        ({"fc": nn.Linear(64, 3)}, (), "--classes names 0"),
        ({"fc": nn.Linear(64, 3)}, "a,b,a", "a more than once"),
        ({"fc": nn.Linear(64, 3)}, ["a", " ", "c"], "Name 2 of --classes"),
        ({"fc": nn.Linear(64, 3)}, "clases.txt", "no file clases.txt"),
        ({"fc": nn.Linear(32, 2)}, "a,b", "does not fit"),
        ({}, "a,b", "no classifier"),
        ({"hidden": nn.Linear(64, 64), "fc": nn.Linear(64, 2)}, "a,b", r"hidden\.weight"),
        ({"norm": nn.LayerNorm(64), "fc": nn.Linear(64, 2)}, "a,b", r"norm\.weight"),
    ],
)
def test_refusals(layers, classes, message, digit_net, tmp_path):
    with pytest.raises(DazooError, match=message):
        import_model(digit_net(**layers)[0], tmp_path / "run", classes, size=16)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "text",
    [
        '["columns", "bars", "checks"]',
        '{"1": " bars\xa0", "0": "columns", "2": "checks"}',
        '\ufeff{"bars": 2, "checks": 3, "columns": 1}',
        '{"model_type": "vit", "id2label": {"0": "columns", "2": "checks", "1": "bars"}}',
    ],
)
def test_names_in_json_follow_their_numbers(text, tmp_path):
    (file := tmp_path / "Classes, v2.JSON").write_text(text, "utf-8")
    assert given_names(str(file)) == NAMES


@pytest.mark.parametrize("text", ['{"a": 0, "b": 2}', '{"a": 0, "b": 0}', '{"0": ["n01", "tench"]}', "a,b", "3"])
def test_json_that_leaves_the_order_open_is_refused(text, tmp_path):
    (file := tmp_path / "classes.json").write_text(text)
    with pytest.raises(DazooError, match="Write the names as"):
        given_names(file)


def test_no_other_run_or_file_is_replaced(digit_net, quick, tmp_path):
    name, _ = digit_net(fc=nn.Linear(64, 3))
    import_model(name, quick["out"], "a,b,c", size=24, fit="pad")
    assert import_model(name, quick["out"], NAMES, size=16).size == 16
    digit_net(fc=nn.Linear(64, 3))
    with pytest.raises(DazooError, match="holds another run"):
        import_model(name, quick["out"], NAMES, size=16)
    with pytest.raises(DazooError, match="holds another run"):
        dazoo_core.train(**quick)
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(DazooError, match="Refusing"):
        import_model(name, tmp_path, NAMES, size=16)
    assert dazoo_core.load(quick["out"]).classes == NAMES


def test_an_imported_model_is_scored_and_adapted_with_its_preprocessing(digit_net, toy_folder, tmp_path):
    run, steps = tmp_path / "run", {"size": 16, "fit": "crop", "resize": 21, "filter": "bicubic", "mean": "0,0,0"}
    imported = import_model(digit_net(fc=nn.Linear(64, 3))[0], run, NAMES, **steps)
    grid = {"methods": "source-only,shot", "tasks": "blue", "steps": 2, "batch": 8, "jobs": 1}
    baseline, adapted = dazoo_core.bench(data=toy_folder, start=run, out=tmp_path / "grid", **grid)
    assert baseline.result.scores == dazoo_core.evaluate(run, toy_folder / "blue")
    model = dazoo_core.load(adapted.folder)
    kept = ("resize", "crop", "fit", "filter", "library", "mean", "std")
    saved = [[each.facts["preprocessing"][key] for key in kept] for each in (model, imported)]
    assert model.classes == NAMES and saved[0] == saved[1]
