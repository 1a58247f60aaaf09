import subprocess
import sys

import pytest

import dazoo_core
from dazoo_core import DazooError, NotApplicableError
from dazoo_core.testing import toy_dataset

RULES = [metric["name"] for metric in dazoo_core.available("metrics") if not metric["needs_labels"]]
METHODS = [method["name"] for method in dazoo_core.available("methods")]


@pytest.mark.parametrize("rule", RULES)
def test_a_run_keeps_the_checkpoint_that_its_rule_prefers(quick, rule):
    result = dazoo_core.train(**quick, tune="head", select=rule)
    best = max(reversed(result.history), key=lambda record: record["rules"][rule])
    assert result.selection.model_dump() == {"rule": rule, "step": best["step"], "oracle": False}
    assert result.scores == best["scores"]
    assert all(set(record["rules"]) == set(RULES) for record in result.history)


def test_a_rule_that_cannot_apply_is_refused_before_training(quick):
    with pytest.raises(DazooError, match="does not apply to the generalization setting"):
        dazoo_core.train(**quick, setting="generalization", select="snd")
    with pytest.raises(DazooError, match="needs held-out source images"):
        dazoo_core.train(**quick, holdout=0, select="dev")
    assert not list(quick["out"].glob("*.safetensors"))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_gets_a_score_from_every_rule_or_is_refused(quick, method):
    setting = dazoo_core.describe(method)["runs_in"][0]
    quick |= {"method": method, "setting": setting, "source": "red,blue", "steps": 4, "batch": 12, "evaluations": 2}
    if setting == "open-set":
        quick |= {"data": toy_dataset(classes=4), "known": "bars,checks,columns"}
    rule = "source-validation" if setting == "online" else "bnm"  # a stream is never seen whole
    try:
        stored = set(dazoo_core.train(**quick, select=rule).history[-1]["rules"])
    except NotApplicableError as error:
        pytest.skip(str(error))
    for rule in set(RULES) - stored:
        with pytest.raises(DazooError, match=f"The rule '{rule}' (does not apply|needs held-out)"):
            dazoo_core.train(**quick | {"out": quick["out"] / rule}, select=rule)


@pytest.mark.slow
def test_the_rules_import_neither_scikit_learn_nor_scipy():
    modules = ", ".join(f"dazoo_plugin_selection.{name}" for name in ("clusters", "dev", "ensemble", "predictions"))
    code = f"import sys, {modules}; print(*{{'sklearn', 'scipy'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
