import numpy as np
import pytest
from dazoo_plugin_demo.command import demo
from dazoo_plugin_demo.digits import four_domains


def test_no_digit_is_in_two_domains_and_rendering_repeats():
    domains = four_domains().domains
    numbers = [path.partition("/")[2] for domain in domains for path in domain.paths]
    assert len(set(numbers)) == len(numbers) == 1797
    assert all(np.array_equal(domain.reader(3), domain.reader(3)) for domain in domains)


def test_adaptation_clearly_beats_source_only(tmp_path):
    pytest.importorskip("dazoo_plugin_mcc")
    scores = {cell.columns["method"]: cell.headline for cell in demo(tmp_path, steps=150)}
    assert scores["mcc"] > scores["source-only"] + 20
