import json
import shutil

import pytest
import torch
import transformers as tf

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone, split_backbone

BLOCKS = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
VIT = BLOCKS | {"intermediate_size": 32, "image_size": 32, "patch_size": 8}
WORDS = ["<pad>", "<unk>", "a", "photo", "of", "bars", "checks", "columns", "</s>"]
TEXT = BLOCKS | {"intermediate_size": 32, "vocab_size": len(WORDS), "max_position_embeddings": 8}
TOWERS = {"vision_config": VIT, "text_config": TEXT | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 8}}
STAGES = {"hidden_sizes": [8, 8, 16], "depths": [1, 1, 1]}


def embedding(model, images):
    return 10 * torch.nn.functional.normalize(model.get_image_features(images).pooler_output)


def pooled(model, images):
    return model(images).pooler_output.flatten(1)


def class_token(model, images):
    return model.base_model(images).last_hidden_state[:, 0]


# For each family: a tiny model, and how its own documentation computes its features.
MODELS = {
    "siglip": (lambda: tf.SiglipModel(tf.SiglipConfig(**TOWERS)), embedding),
    "clip": (lambda: tf.CLIPModel(tf.CLIPConfig(**TOWERS, projection_dim=12)), embedding),
    "dinov2": (lambda: tf.Dinov2Model(tf.Dinov2Config(**BLOCKS, image_size=32, patch_size=8)), pooled),
    "dinov3": (lambda: tf.DINOv3ViTModel(tf.DINOv3ViTConfig(**VIT)), pooled),
    "no-pooler": (lambda: tf.ViTModel(tf.ViTConfig(**VIT), add_pooling_layer=False), class_token),
    "classifier": (lambda: tf.ViTForImageClassification(tf.ViTConfig(**VIT, num_labels=3)), class_token),
    "mae": (lambda: tf.ViTMAEModel(tf.ViTMAEConfig(**VIT, mask_ratio=0.0)), class_token),
    "resnet": (lambda: tf.ResNetModel(tf.ResNetConfig(embedding_size=8, **STAGES)), pooled),
    "convnext": (lambda: tf.ConvNextModel(tf.ConvNextConfig(num_stages=3, **STAGES)), pooled),
    "swin": (
        lambda: tf.SwinModel(
            tf.SwinConfig(image_size=32, embed_dim=8, depths=[1] * 3, num_heads=[1] * 3, window_size=2)
        ),
        pooled,
    ),
}


def save(name, folder):
    torch.manual_seed(0)
    model = MODELS[name][0]().eval()
    model.save_pretrained(folder)
    return model


def save_tokenizer(folder):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    words.normalizer, words.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 8)])
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", unk_token="<unk>")
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.mark.parametrize("name", MODELS)
def test_every_tune_mode_computes_the_models_features(name, tmp_path):
    model = save(name, tmp_path)
    backbone, images = build_backbone(f"hf:{tmp_path}", 32), torch.rand(3, 3, 32, 32)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (backbone.mean, backbone.std))
    expected = MODELS[name][1](model, (images - mean) / std)
    for tune in ("all", "head", 1, 3, *["lora"] * (name != "resnet")):
        parts = split_backbone(backbone, tune)
        trunk, encoder = parts.trunk, parts.encoder
        features = encoder.eval()(trunk(images) if trunk else images)
        torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-4)
        if tune == 1:
            features.sum().backward()
            assert len(encoder.stages) == 1 and all(
                weight.grad is not None for weight in encoder.stages[0].parameters()
            )


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_text_times_image_is_the_zero_shot_logit(name, tmp_path):
    model = save(name, tmp_path)
    backbone = build_backbone(f"hf:{tmp_path}")
    with pytest.raises(DazooError, match="processor"):
        backbone.embed_text(["bars"])
    sentences, images = ["a photo of bars", "checks"], torch.randn(3, 3, 32, 32)
    tokens = save_tokenizer(tmp_path)(sentences, padding="max_length", max_length=8, return_tensors="pt")
    expected = model(tokens["input_ids"], images).logits_per_image - getattr(model, "logit_bias", 0)
    torch.testing.assert_close(backbone.network(images) @ backbone.embed_text(sentences).T, expected)


@pytest.mark.parametrize(("name", "tune"), [("siglip", 1), ("no-pooler", "all"), ("classifier", "head")])
def test_a_run_loads_without_the_folder_and_holds_no_path(name, tune, quick, tmp_path):
    save(name, folder := tmp_path / "mine")
    dazoo_core.train(**quick | {"backbone": f"hf:{folder}", "steps": 3}, tune=tune)
    before = dazoo_core.predict(quick["out"], quick["data"] / "blue")
    shutil.rmtree(folder)
    assert dazoo_core.predict(quick["out"], quick["data"] / "blue") == before
    assert str(tmp_path).encode() not in (quick["out"] / "model.safetensors").read_bytes()


def test_the_saved_processor_gives_the_size_and_normalisation(tmp_path):
    save("dinov2", tmp_path)
    processor = tf.BitImageProcessorPil(crop_size=24, image_mean=[0.1, 0.2, 0.3], image_std=0.5)
    processor.save_pretrained(tmp_path)
    backbone = build_backbone(f"hf:{tmp_path}")
    assert (backbone.size, backbone.mean, backbone.std) == (24, (0.1, 0.2, 0.3), (0.5, 0.5, 0.5))


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}))
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(DazooError, match="never runs"):
        build_backbone(f"hf:{tmp_path}")
    assert not (tmp_path / "ran").exists()


def test_refusals(tmp_path):
    save("dinov2", tmp_path / "dino")
    tf.BertConfig().save_pretrained(tmp_path / "bert")
    for name, size, message in [("dino", 30, "--size 32"), ("bert", None, "no image"), ("absent", None, "config.json")]:
        with pytest.raises(DazooError, match=message):
            build_backbone(f"hf:{tmp_path / name}", size)
    tf.Dinov2Config(**BLOCKS | {"num_hidden_layers": 4}, image_size=32, patch_size=8).save_pretrained(tmp_path / "dino")
    with pytest.raises(DazooError, match="has no weights for"):
        build_backbone(f"hf:{tmp_path / 'dino'}")
