import numpy as np
import sklearn
from dazoo_plugin_frozen import AdaptiveClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


def shifted():
    random, labels = np.random.default_rng(0), np.arange(300) % 3
    source, target = 3 * np.eye(20)[labels] + 0.5 * random.normal(size=(2, 300, 20))
    return source, np.array(["cat", "dog", "cow"])[labels], target + 3 * np.eye(20)[0] + 2


def test_it_is_a_scikit_learn_classifier():
    assert all(
        check["status"] in ("passed", "skipped") for check in check_estimator(AdaptiveClassifier(), on_skip=None)
    )


def test_it_adapts_to_the_target_that_it_is_given():
    source, labels, target = shifted()
    assert AdaptiveClassifier().fit(source, labels).score(target, labels) < 0.8
    assert AdaptiveClassifier().fit(source, labels, X_target=target).score(target, labels) > 0.97


def test_a_pipeline_transforms_the_target_too():
    source, labels, target = shifted()
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("adapt", AdaptiveClassifier().set_fit_request(X_target=True))]
        pipeline = Pipeline(steps, transform_input=["X_target"]).fit(source, labels, X_target=target)
        assert pipeline.score(target, labels) > 0.97
