"""What a model that was trained without dazoo gains on other domains, with no source image.

    python -m benchmarks.imported PACS OUT

A ResNet-18 is tuned on PACS photos by a plain PyTorch loop and imported. A grid then starts from it, on a sample of
each other domain.
"""

import itertools
import random
from dataclasses import replace
from pathlib import Path

import click
import timm
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import dazoo_core
from dazoo_core import Dataset, Domain

NETWORK = "resnet18.tv_in1k"


def train_without_dazoo(photos: Path, size: int, steps: int, file: Path) -> None:
    """The usual tutorial's recipe: all layers, SGD, random crops and flips."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    crop, flip = transforms.RandomResizedCrop(size, scale=(0.6, 1)), transforms.RandomHorizontalFlip()
    normalise = transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    images = ImageFolder(photos, transforms.Compose([crop, flip, transforms.ToTensor(), normalise]))
    network = timm.create_model(NETWORK, pretrained=True, num_classes=len(images.classes)).to(device).train()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.003, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    epochs = itertools.repeat(DataLoader(images, batch_size=32, shuffle=True, drop_last=True))
    for inputs, labels in itertools.islice(itertools.chain.from_iterable(epochs), steps):
        optimizer.zero_grad()
        F.cross_entropy(network(inputs.to(device)), labels.to(device)).backward()
        optimizer.step()
        schedule.step()
    torch.save(network.cpu().state_dict(), file)


def sample(domain: Domain, most: int) -> Domain:
    """At most that many of a domain's images, drawn at random."""
    rows = random.Random(0).sample(range(len(domain)), min(most, len(domain)))
    assert domain.labels is not None
    return replace(domain, paths=[domain.paths[row] for row in rows], labels=[domain.labels[row] for row in rows])


@click.command()
@click.argument("pacs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--size", default=96, show_default=True)
@click.option("--source-steps", default=50, show_default=True, help="Of the training on photos.")
@click.option("--steps", default=30, show_default=True, help="Of each adaptation.")
@click.option("--images", default=320, show_default=True, help="Of each other domain.")
@click.option("--methods", default="source-only,adabn,tent,shot", show_default=True)
def main(pacs: Path, out: Path, size: int, source_steps: int, steps: int, images: int, methods: str) -> None:
    """Print each method's accuracy on each other domain. source-only is the model as it was imported."""
    from dazoo_plugin_models import import_model

    out.mkdir(parents=True, exist_ok=True)
    if not (weights := out / "photo-resnet18.pth").exists():
        train_without_dazoo(pacs / "photo", size, source_steps, weights)
    classes = ImageFolder(pacs / "photo").classes
    import_model(f"{NETWORK}@{weights}", out / "imported", classes, size=size, fit="squash", resize=size)
    others = [sample(domain, images) for domain in dazoo_core.load_dataset(pacs).domains if domain.name != "photo"]
    grid = {"data": Dataset("pacs", others), "methods": methods, "steps": steps, "select": "last"}
    for cell in dazoo_core.bench(**grid, start=out / "imported", out=out / "grid"):
        click.echo(f"{cell.key.method:<14}{cell.key.target:<14}{cell.headline or float('nan'):6.1f}")


if __name__ == "__main__":
    main()
