"""Clustering when no domain has labels."""

from dazoo_core import CommandSpec, MethodSpec, MetricSpec, hookimpl


@hookimpl
def dazoo_methods() -> list[MethodSpec]:
    def method(name: str, target: str, summary: str, paper: str) -> MethodSpec:
        return MethodSpec(name, f"{__name__}.{target}", summary, paper=paper, settings=("clustering",))

    return [
        method("acids", "acids:ACIDS", "Clusters that ignore the domain, then adapted", "Menapace et al., ECCV 2020"),
        method("iic", "iic:IIC", "Clusters that two views of an image agree on", "Ji et al., ICCV 2019"),
        method("deepcluster", "deepcluster:DeepCluster", "Learns its own k-means labels", "Caron et al., ECCV 2018"),
        method("k-means", "kmeans:KMeans", "k-means on the target's features: the baseline", ""),
    ]


@hookimpl
def dazoo_metrics() -> list[MetricSpec]:
    def metric(name: str, target: str, summary: str) -> MetricSpec:
        return MetricSpec(name, f"{__name__}.metrics:{target}", summary, settings=("clustering",))

    return [
        metric("cluster-accuracy", "ClusterAccuracy", "Accuracy under the best matching of clusters to classes"),
        metric("nmi", "NormalisedMutualInformation", "Normalised mutual information of clusters and classes"),
        metric("ari", "AdjustedRandIndex", "The adjusted Rand index of clusters and classes"),
    ]


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("sheets", f"{__name__}.sheets:sheets_command", "Save a contact sheet for each cluster.")]
