import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mlhl import load_model
from mlhl.data._limits import LIMITS
from mlhl.errors import InputError
from mlhl.metrics import score_all
from search import evaluate_model
from search.finish.answers import gathered
from search.run import conduct
from search.settings.config import SearchConfig


@pytest.mark.parametrize("cells", [20, 10**6])
def test_a_test_file_with_repeats_and_new_tags_is_scored_in_batches(cells, tmp_path, monkeypatch):
    for module in ("search.finish.answers", "mlhl.batching"):
        monkeypatch.setattr(f"{module}._CELLS_AT_ONCE", cells)
    rng, train, test = np.random.default_rng(0), tmp_path / "train.csv", tmp_path / "test.csv"
    X = pd.DataFrame(rng.normal(size=(300, 3)).round(6), columns=[*"xyz"])
    Y = pd.DataFrame(X.to_numpy() + rng.normal(size=X.shape) > 0, columns=[*"abc"])
    Y["new"] = X.index >= 280
    rows = X.assign(tags=["|".join(Y.columns[on]) or "a" for on in Y.to_numpy()])
    Y["a"] |= ~Y.any(axis=1)
    chosen = rng.permutation(np.arange(170, 300))
    rows[:200].to_csv(train, index=False)
    rows.iloc[chosen].to_csv(test, index=False)
    space = {"low_level": ["br-nb"], "graph": "knn", "lam": 0.5}
    options = {"trials": 1, "workers": 0, "tracking": False, "out": tmp_path / "out"}
    config = SearchConfig(data=str(train), test=str(test), labels="tags", space=space, **options)
    result, model = conduct(config).result, load_model(tmp_path / "out")
    proba = model.predict_proba(X.iloc[chosen])
    assert_allclose(np.load(tmp_path / "out/predictions/test.npy"), proba)
    answers = [np.pad(x, [(0, 0), (0, 1)]) for x in (model.predict(X.iloc[chosen]), proba)]
    truth = Y[[*proba.columns, "new"]].to_numpy()[chosen]
    assert result["test_all"] == pytest.approx(score_all(truth, *answers), abs=1e-12)
    fair = (each[chosen >= 200] for each in (truth, *answers))
    assert result["test"] == pytest.approx(score_all(*fair), abs=1e-12)
    monkeypatch.setitem(LIMITS, "label cells to score", 300)
    with pytest.raises(InputError, match=r"test\.csv is too large.*300 label cells to score"):
        conduct(config.model_copy(update={"out": tmp_path / "other"}))
    with pytest.raises(InputError, match="300 label cells to score"):
        evaluate_model(tmp_path / "out", test, tracking=False)


def test_many_rows_of_few_labels_are_answered_in_batches_too():
    column, sizes = np.arange(50_000)[:, None], []
    [found] = gathered(column.shape, lambda rows: sizes.append(len(column[rows])) or [column[rows]])
    assert_allclose(found, column)
    assert len(sizes) == 3
