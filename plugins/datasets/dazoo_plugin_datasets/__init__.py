"""The benchmark data sets of domain adaptation, their metrics, and `dazoo data`."""

from dazoo_core import CommandSpec, DatasetSpec, MetricSpec, hookimpl

SUMMARIES = {
    "office31": "Office-31: 31 objects in amazon, dslr and webcam",
    "office-caltech10": "Office-Caltech-10: 10 objects in amazon, caltech, dslr and webcam",
    "office-home": "Office-Home: 65 objects in art, clipart, product and real_world",
    "domainnet": "DomainNet: 345 classes in six styles",
    "domainnet-126": "DomainNet-126: 126 of its classes in clipart, painting, real and sketch",
    "visda2017": "VisDA-2017: 12 objects, from synthetic to real",
    "pacs": "PACS: 7 classes in art_painting, cartoon, photo and sketch",
    "vlcs": "VLCS: 5 classes in four collections of photos",
    "cub": "CUB-200-2011 and CUB-Paintings: 200 birds in photos and paintings",
    "iwildcam": "iWildCam (WILDS 2.0): 182 species, from known camera traps to new ones",
    "terra-incognita": "TerraIncognita: 10 classes at four camera traps",
    "digits": "MNIST, MNIST-M, SVHN, SYN and USPS, whole",
    "digit-five": "Digit-Five: 25,000 training and 9,000 test images of each digit set",
    "digits-dg": "Digits-DG: mnist, mnist_m, svhn and syn for generalization",
    "market1501": "Market-1501: re-identification, with cameras as domains",
    "cifar10-c": "CIFAR-10-C: CIFAR-10 and its test images under 15 corruptions",
    "imagenet-c": "ImageNet-C: ImageNet and its validation images under 15 corruptions",
    "imagenet-r": "ImageNet-R: 200 of ImageNet's classes in photos and renditions",
}


@hookimpl
def dazoo_datasets() -> list[DatasetSpec]:
    return [
        DatasetSpec(name, f"{__name__}.benchmarks:{name.upper().replace('-', '_')}", summary)
        for name, summary in SUMMARIES.items()
    ]


@hookimpl
def dazoo_metrics() -> list[MetricSpec]:
    def metric(name: str, target: str, summary: str) -> MetricSpec:
        return MetricSpec(name, f"{__name__}.metrics:{target}", summary)

    return [
        metric("macro-f1", "MacroF1", "The mean F1 of the classes present"),
        metric("map", "MeanAveragePrecision", "Re-identification: mean average precision"),
        *(metric(f"rank-{k}", f"Rank{k}", f"Re-identification: CMC at rank {k}") for k in (1, 5, 10)),
    ]


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("data", f"{__name__}.command:data_command", "Check a data set, or download one.")]
