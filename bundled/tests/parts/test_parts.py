import pytest
import torch
from dazoo_plugin_parts.bank import MemoryBank
from dazoo_plugin_parts.modes import without_dropout, without_tracking
from dazoo_plugin_parts.sharpness import Ascent
from dazoo_plugin_parts.teacher import Teacher
from torch import nn


def test_the_gradient_from_uphill_is_applied_to_the_weights_as_they_were():
    first, second = nn.Parameter(torch.tensor(3.0)), nn.Parameter(torch.tensor(4.0))
    descent = torch.optim.SGD([first, second], lr=0.1)
    ascent = Ascent([first, second], 0.5, descent)
    for optimizer, expected in ((ascent, [3.3, 4.4]), (descent, [3 - 0.33, 4 - 0.44])):
        descent.zero_grad()
        ((first**2 + second**2) / 2).backward()
        optimizer.step()
        assert [first.item(), second.item()] == pytest.approx(expected)
    ascent.undo()
    assert first.item() == pytest.approx(3 - 0.33)


def test_a_zero_gradient_moves_nothing_uphill():
    weight = nn.Parameter(torch.ones(2))
    weight.grad = torch.zeros(2)
    Ascent([weight], 0.5, torch.optim.SGD([weight])).step()
    assert weight.tolist() == [1, 1]


def test_a_teacher_follows_acts_and_pulls():
    student = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(student.weight)
    teacher = Teacher(student.parameters())
    nn.init.constant_(student.weight, 8)
    teacher.follow(0.75)
    with teacher.acting():
        answer = student(torch.ones(1))
    assert (answer.item(), answer.requires_grad, student.weight.item()) == (2, False, 8)
    teacher.pull(0.5)
    assert student.weight.item() == 5


def test_a_bank_finds_neighbours_by_angle_and_never_the_image_itself():
    bank = MemoryBank()
    bank.fill(torch.tensor([[1.0, 0], [1, 0], [9, 3], [0, 1]]), torch.zeros(4, 2))
    assert bank.neighbours(torch.tensor([0, 1]), 9).tolist() == [[1, 2, 3], [0, 2, 3]]
    bank.write(torch.tensor([1, 1]), torch.tensor([[0.0, 2], [5, 5]]), torch.tensor([[3.0, 1], [1, 1]]).log())
    assert bank.neighbours(torch.tensor([3]), 1).tolist() == [[1]]
    assert bank.probabilities[1].tolist() == pytest.approx([0.75, 0.25])


def test_an_extra_pass_uses_the_batchs_statistics_and_leaves_no_trace():
    network = nn.Sequential(nn.BatchNorm1d(1, eps=1e-12), nn.Dropout(0.9))
    with without_dropout(network), without_tracking(network):
        assert network(torch.tensor([[1.0], [5.0]])).flatten().tolist() == pytest.approx([-1, 1])
    assert (network[0].running_mean.item(), network[0].track_running_stats, network[1].training) == (0, True, True)
