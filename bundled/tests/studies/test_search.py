import statistics

import pytest

from dazoo_core import DazooError, GridConfig, bench, choose
from dazoo_core.grid import grid_cells


@pytest.fixture
def grid(toy_folder, tmp_path):
    return {"data": toy_folder, "out": tmp_path, "methods": "source-only", "tasks": "red:green"}


def drawn(grid, search, trials=None):
    return [cell.options for cell in grid_cells(GridConfig(**grid, search=search, trials=trials))]


def test_a_search_can_be_typed_on_one_line(grid):
    assert drawn(grid, "LR=0.1,0.01, neck=8") == [{"lr": "0.1", "neck": "8"}, {"lr": "0.01", "neck": "8"}]


def test_draws_keep_to_their_ranges_and_scales(grid):
    options = drawn(grid, "lr=log:1e-5..1e-1,momentum=0..0.9,neck=int:4..6,optimizer=sgd,adam", 300)
    rates, momenta = [one["lr"] for one in options], [one["momentum"] for one in options]
    assert len(options) == 300
    assert 1e-5 <= min(rates) < 5e-4 < statistics.median(rates) < 2e-3 < max(rates) <= 1e-1
    assert statistics.fmean(momenta) == pytest.approx(0.45, abs=0.05)
    assert {(one["neck"], one["optimizer"]) for one in options} == {(n, o) for n in (4, 5, 6) for o in ("sgd", "adam")}


def test_more_trials_only_add_candidates_and_none_repeats(grid):
    assert drawn(grid, {"lr": "log:1e-4..1"}, 9)[:4] == drawn(grid, "lr=log:1e-4..1", 4)
    assert sorted(one["neck"] for one in drawn(grid, {"neck": [1, 2, 3]}, 50)) == [1, 2, 3]


def test_a_random_search_runs_and_has_one_winner(grid):
    quick = {"backbones": "digit-net", "size": 16, "batch": 8, "steps": 4, "evaluations": 1, "tune": "head"}
    cells = bench(**grid, **quick, search="lr=log:1e-3..1e-1", trials=3)
    assert ([cell.status for cell in cells], len(choose(cells))) == (["done"] * 3, 1)


@pytest.mark.parametrize(
    ("search", "trials", "message"),
    [
        ("lr=0..1", None, "needs a number of draws"),
        ((), 3, "there is none"),
        ("lr=log:0..1", 3, "Cannot draw from"),
        ("lr=1..0.1", 3, "Cannot draw from"),
        ("neck=int:0.5..3", 3, "Cannot draw from"),
        ("studdy", None, "Cannot read the search"),
        ([{"lr": []}], None, "Give a list of tables"),
    ],
)
def test_a_bad_search_is_refused_in_words(grid, search, trials, message):
    with pytest.raises(DazooError, match=message):
        drawn(grid, search, trials)


MANY = {key: list(range(1, 51)) for key in ("lr", "neck", "decay", "weight_decay")}


@pytest.mark.parametrize(
    "options",
    [
        {"sweep": {"method": MANY}},
        {"search": MANY},
        {"sweep": {"method": {"lr": range(1, 3000)}}, "search": {"neck": range(2000)}},
        {"sweep": {"method": {"lr": range(1, 3000)}}, "seeds": range(2000)},
        {"search": "lr=0..1", "trials": 6_000_000},
    ],
)
def test_six_million_cells_are_refused_before_any_is_made(grid, options):
    with pytest.raises(DazooError, match="the limit is 100,000"):
        bench(**grid, **options)
