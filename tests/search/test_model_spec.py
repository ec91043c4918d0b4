"""A new low-level model is one `ModelSpec`."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from mlhl import BinaryRelevance, ModelSpec, Parameter, load_model
from mlhl.errors import InputError
from mlhl.lowlevel import LOW_LEVELS
from mlhl.spec import POSITIVE, log_range
from search import MultiLabelSearchCV

X = np.random.default_rng(0).normal(size=(400, 4))
#: Two saddles, which only the new model finds, and stripes, which only trees find.
Y = np.column_stack([X[:, 0] * X[:, 1] > 0, X[:, 1] * X[:, 3] > 0, np.sin(6 * X[:, 2]) > 0])

QUADRATIC = ModelSpec(
    factory=lambda seed, reg: BinaryRelevance(QuadraticDiscriminantAnalysis(reg_param=reg)),
    parameters={"reg": Parameter(0.01, log_range(0.001, 0.1), POSITIVE)},
    scale_free=True,
    cost=lambda shape, params: 1e-8 * shape.labels * shape.rows * shape.features**2,
    packages=("polars",),
)
FOREST = {"forest": {"n_estimators": 20, "max_features": 1.0, "min_samples_leaf": 3}}


@pytest.fixture(params=["built in", "the user's"])
def searched(request, monkeypatch):
    def searched(spec, given=None, **options):
        given = given or {}
        if request.param == "built in":
            monkeypatch.setitem(LOW_LEVELS, "quadratic", spec)
        else:
            given = given | {"estimator": spec}
        space = {"low_level": {"quadratic": given, **FOREST}, "graph": "none"}
        options = {
            "n_trials": 12,
            "n_jobs": 0,
            "tracking": False,
            "metric": "average_precision_macro",
        } | options
        return MultiLabelSearchCV(space, **options).fit(X, Y)

    return searched


def test_it_is_searched_blended_exported_and_loaded(searched, tmp_path):
    search = searched(QUADRATIC, out=tmp_path)
    tried = [p for p in search.cv_results_["params"] if p["low_level"] == "quadratic"]
    assert tried[0]["reg"] == 0.01
    assert len({p["reg"] for p in tried}) > 1
    assert all(0.001 <= p["reg"] <= 0.1 and p["scaling"] == "none" for p in tried)
    members = search.result_["ensemble"]["members"]
    assert {member["params"]["low_level"] for member in members} == {"quadratic", "forest"}
    np.testing.assert_array_equal(load_model(tmp_path).predict_proba(X), search.predict_proba(X))
    assert "polars==" in (tmp_path / "model" / "requirements.txt").read_text()
    assert (
        len(searched(QUADRATIC, out=tmp_path, resume=True, n_trials=13).cv_results_["params"]) == 13
    )


@pytest.mark.parametrize(
    ("change", "tried"),
    [
        ({"cost": lambda shape, params: 1e6}, False),
        ({"refuses": lambda shape, params: shape.final_rows >= 400}, False),
        ({"cost": None}, True),
    ],
)
def test_its_cost_and_its_limits_steer_the_search(searched, change, tried):
    search = searched(replace(QUADRATIC, **change), time="1h")
    assert ("quadratic" in search.cv_results_["param_low_level"]) == tried


def test_its_parameters_and_packages_are_checked_before_the_first_trial(searched):
    with pytest.raises(InputError, match=r"quadratic\.reg must be a number above 0; got -1"):
        searched(QUADRATIC, {"reg": -1})
    with pytest.raises(InputError, match="pip install no-such-package"):
        searched(replace(QUADRATIC, packages=("no-such-package",)))


@pytest.mark.parametrize("name", ["k", "weight_decay", "scaling"])
def test_a_parameter_may_not_take_a_name_of_the_searchs_own(name):
    with pytest.raises(InputError, match=name):
        replace(QUADRATIC, parameters={name: Parameter(1)})
