import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_zeroshot.transclip import TransCLIP, fit_gaussians, log_likelihoods

import dazoo_core
from dazoo_core import NotApplicableError, load, train
from dazoo_core.testing import Stepper, tiny_images, tiny_method, toy_run


def test_zero_shot_answers_with_the_embeddings_of_the_names_and_trains_nothing(tmp_path):
    config = toy_run("zero-shot", tmp_path)
    assert train(config).scores["blue"]["accuracy"] > 90
    expected = config.backbone.embed_text([f"A photo of a {name}" for name in ("bars", "checks", "columns")])
    torch.testing.assert_close(load(tmp_path, backbone=config.backbone).method.head.weight, expected)


@pytest.mark.parametrize("method", ["zero-shot", "transclip"])
def test_a_backbone_that_reads_no_text_is_not_applicable(method, tmp_path):
    with pytest.raises(NotApplicableError, match="no text encoder"):
        train(toy_run(method, tmp_path, backbone="digit-net"))


def test_gaussians_on_a_worked_example():
    rows = torch.tensor([[1.0, 0], [0.6, 0.8], [0.6, -0.8]])
    means, variance = fit_gaussians(rows, torch.tensor([[1.0, 0], [0, 1], [1, 0]]))
    torch.testing.assert_close(means, torch.tensor([[2 / 5**0.5, -1 / 5**0.5], [0.6, 0.8]]))
    torch.testing.assert_close(variance, (rows - means[[0, 1, 0]]).square().mean(0))
    near, far = log_likelihoods(rows[:1], torch.eye(2), torch.tensor([0.5, 0.25]))[0]
    assert near - far == pytest.approx((1 / 0.5 + 1 / 0.25) / 2)


def test_transclip_follows_the_papers_iteration():
    target, method = tiny_images(30), tiny_method(TransCLIP, neck=0)
    Stepper(method, target=target)
    with torch.no_grad():
        f, p = F.normalize(method.embed(target)), method.head(method.embed(target)).softmax(1)
    nearest = (f @ f.T).topk(4)
    links = torch.zeros(30, 30).double().scatter(1, nearest.indices[:, 1:], nearest.values[:, 1:])
    means = F.normalize(torch.stack([p[:, k].topk(8).values @ f[p[:, k].topk(8).indices] for k in range(3)]))
    q, variance = p, 1 / f.shape[1]

    def updated(q):
        likelihoods = -((f[:, None] - means) ** 2 / variance).sum(2) / 2
        return (p.log() + likelihoods / 50 + (links + links.T) @ q / 6).softmax(1)

    for _ in range(10):
        for _ in range(5):
            q = updated(q)
        means = F.normalize(q.T @ f)
        variance = (q[..., None] * (f[:, None] - means) ** 2).sum((0, 1)) / 30
    torch.testing.assert_close(method(target).softmax(1), updated(0 * q))
    assert [len(buffer) for buffer in method.mixture.buffers()] == [3, f.shape[1]]
    assert (q - p).abs().max() > 0.05


def test_it_is_left_out_of_a_clustering_grid_and_stops_no_other_cell(quick):
    options = {name: quick[name] for name in ("data", "out", "size", "steps", "batch")}
    grid = {"methods": "zero-shot,k-means", "backbones": "digit-net", "tasks": "red:green", "jobs": 1}
    cells = dazoo_core.bench(**options, **grid, setting="clustering", tune="head")
    assert {cell.key.method: cell.status for cell in cells} == {"zero-shot": "not-applicable", "k-means": "done"}
