import json
import re
from pathlib import Path

import pandas as pd
import pytest

from search.compare import compare_scores


def page_of(metric, n_sets=7, **methods):
    rows = [(name, f"set {i}", x * (i + 1)) for name, x in methods.items() for i in range(n_sets)]
    table = pd.DataFrame(rows, columns=["method", "dataset", "score"])
    compare_scores(
        table, metric=metric, out="out", tracking=False, greater_is_better={metric: metric == "r2"}
    )
    return " ".join(Path("out/comparison.html").read_text("utf-8").split())


@pytest.mark.parametrize(
    ("n_sets", "methods", "words"),
    [
        (7, {"knn": 0.1, "none": 0.05}, "The method “knn” is better than “none” ("),
        (7, {"knn": 0.1, "both": 0.07, "none": 0.05}, "“knn” is better than “none”."),
        (4, {"knn": 0.05, "none": 0.1}, "The method “none” ranks first, but"),
        (1, {"knn": 0.1, "none": 0.1}, "The methods “knn” and “none” rank first, but"),
    ],
)
def test_names_of_methods_are_quoted(n_sets, methods, words):
    page = page_of("r2", n_sets, **methods)
    assert words in page
    assert words in json.loads(Path("out/comparison.json").read_text("utf-8"))["r2"]["conclusion"]
    assert not re.search(r"\b1 blocks", page)


def test_gain_in_a_loss_is_positive_and_explained():
    page = page_of("log_loss", good=0.1, bad=0.2)
    assert "<td>+0.4</td>" in page
    assert "how much lower the first method scores" in page


def test_tiny_p_values_are_not_shown_as_zero():
    assert "<td>&lt;0.001</td>" in page_of("r2", 150, a=0.3, b=0.2, c=0.1)


def test_zero_has_no_sign():
    page = page_of("r2", a=-1e-6, b=-1e-6)
    assert ">0.0000<" in page
    assert not re.search(r">[-−+]0(\.0+)?<", page)
