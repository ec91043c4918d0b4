import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from defusedxml import ElementTree
from scipy import stats

from mlhl.errors import InputError
from search.compare import compare_scores
from search.tracking import client, experiment_id, log_run


def long(columns, metric="f1_micro", block="dataset"):
    wide = pd.DataFrame(columns).rename_axis(index=block, columns="method")
    return wide.stack().rename("score").reset_index().assign(metric=metric)


def compare(table, **options):
    [entry] = compare_scores(table, out="out", replace=True, **options).values()
    return entry


@pytest.fixture
def wide():
    noise = np.random.default_rng(0).normal(0, 0.02, (12, 4))
    return pd.DataFrame(noise + np.array([0.5, 0.51, 0.53, 0.6]), columns=list("abcd"))


def test_friedman_and_nemenyi_agree_with_the_textbook(wide):
    entry = compare(long(wide))
    ranks = wide.rank(axis=1, ascending=False).mean()
    statistic = 12 * 12 / (4 * 5) * ((ranks - 2.5) ** 2).sum()
    assert entry["mean_ranks"] == pytest.approx(ranks.to_dict())
    assert entry["statistic"] == pytest.approx(statistic)
    assert entry["p_value"] == pytest.approx(stats.chi2.sf(statistic, 3))
    assert entry["effect_size"] == pytest.approx({"kendall_w": statistic / 36})
    # 2.569 is the tabulated critical value for four methods.
    assert entry["critical_difference"] == pytest.approx(2.569 * np.sqrt(20 / 72), abs=1e-3)
    assert sorted(entry["differences"]) == [
        [a, b] for a in wide for b in wide if ranks[b] - ranks[a] > entry["critical_difference"]
    ]
    assert json.loads(Path("out/comparison.json").read_bytes()) == {"f1_micro": entry}


def test_holm_agrees_with_scikit_posthocs(wide):
    table = long(wide)
    expected = scikit_posthocs.posthoc_wilcoxon(table, "score", "method", p_adjust="holm")
    for pair in compare(table)["pairs"]:
        assert pair["wilcoxon_holm_p"] == pytest.approx(expected.loc[pair["first"], pair["second"]])


def test_lower_is_better_metrics_rank_the_other_way(wide):
    assert "“a” is better than “d”" in compare(long(wide[["a", "d"]], "log_loss"))["conclusion"]
    own = long(wide[["a", "d"]], "cost")
    with pytest.raises(InputError, match="--lower-is-better"):
        compare(own)
    assert compare(own, greater_is_better={"cost": False})["mean_ranks"] == {"a": 1, "d": 2}
    assert pd.read_csv("out/comparison-cost.csv")["best"].eq("a").all()
    assert not list(Path("out").glob("*log_loss*"))


def test_seeds_do_not_count_as_blocks(wide):
    seeds = [long(wide[["b", "c"]] + shift).assign(seed=i) for i, shift in enumerate([-0.1, 0.1])]
    entry = compare(pd.concat(seeds))
    assert entry["n_blocks"] == 12
    assert entry["p_value"] == pytest.approx(stats.wilcoxon(wide["b"], wide["c"]).pvalue)


def test_equal_gaps_tie_despite_rounding():
    entry = compare(long({"a": [95.2, 71.2, 50.0], "b": [95.1, 71.3, 50.0]}))
    assert entry["effect_size"] == {"rank_biserial": 0}


def test_two_methods_on_one_data_set_get_the_corrected_t_test(wide):
    folds = long(wide[["b", "c"]], block="run").assign(dataset="yeast")
    folds["seed"], folds["fold"] = divmod(folds.pop("run"), 4)
    entry = compare(folds)
    gap = wide["c"] - wide["b"]
    statistic = gap.mean() / np.sqrt((1 / 12 + 1 / 3) * gap.var())
    assert (entry["test"], entry["statistic"]) == ("corrected_t", pytest.approx(statistic))
    assert entry["p_value"] == pytest.approx(2 * stats.t.sf(statistic, 11))
    assert entry["p_value"] > stats.ttest_rel(wide["b"], wide["c"]).pvalue


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_identical_methods_do_not_differ(wide, names):
    assert compare(long(dict.fromkeys(names, wide["a"])))["p_value"] == 1


@pytest.mark.parametrize("n_blocks", [1, 2])
def test_too_few_blocks_get_a_table_and_no_p_value(wide, n_blocks):
    entry = compare(long(wide.head(n_blocks)))
    assert entry["p_value"] is None
    assert "too few blocks" in entry["conclusion"]
    assert len(pd.read_csv("out/comparison-f1_micro.csv")) == n_blocks


def test_dependent_blocks_are_flagged(wide):
    table = long(wide[["a", "b"]], block="base").assign(dataset=lambda t: t["base"] % 3)
    assert "not independent" in compare(table, blocks=["dataset", "base"])["notes"][0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(index=5), "missing for dataset '1', method 'b'"),
        (lambda t: t.assign(score=t["score"].mask(t["dataset"] == 3)), "missing for dataset '3'"),
        (lambda t: t.assign(seed=t["method"] == "a"), "same blocks and splits"),
        (lambda t: pd.concat([t.assign(base="x"), t.assign(base="y")[1:]]), "base 'y', method 'a'"),
        (lambda t: pd.concat([t, t.tail(1)]), "more than one .* method 'd', dataset '11'"),
        (lambda t: t.assign(score=["0.9 ± 0.1", *t["score"][1:]]), "is '0.9 ± 0.1'"),
        (lambda t: t.assign(score=np.inf), "is 'inf'"),
        (lambda t: t.assign(score=t["score"] * np.where(t["method"] == "c", 100, 1)), "one unit"),
        (lambda t: t.assign(method=t["method"].mask(t.index == 2)), "Row 3 .* no method"),
        (lambda t: t.rename(columns={"method": "model"}), "'model'.*--methods"),
        (lambda t: t.drop(columns="metric"), "--metric"),
        (lambda t: t[t["method"] == "a"], "2 to 50 methods"),
        (lambda t: t.assign(dataset=["Yeast", "yeast"] * 24), "also written"),
        (lambda t: t.head(0), "no scores"),
    ],
)
def test_unsound_tables_are_refused(wide, spoil, message):
    with pytest.raises(InputError, match=message):
        compare(spoil(long(wide)))
    assert not Path("out").exists()


def test_finished_comparison_is_kept(wide):
    compare(long(wide[["a", "b"]]))
    before = Path("out/comparison.json").read_bytes()
    with pytest.raises(InputError, match="finished comparison"):
        compare_scores(long(wide), out="out")
    assert Path("out/comparison.json").read_bytes() == before


def test_names_stay_text_in_every_format(wide):
    names = ["=1+1", "a|*b*<i>", r"$\x_{1$ & 5%", "日本語"]
    compare(long(wide.set_axis(names, axis=1), "../F1"), greater_is_better={"../F1": True})
    files = {path.suffix: path for path in Path("out").glob("comparison-*")}
    markdown, latex = (files[suffix].read_text(encoding="utf-8") for suffix in (".md", ".tex"))

    assert list(pd.read_csv(files[".csv"]))[1:-1] == ["'=1+1", *names[1:]]
    assert r"| a\|\*b\*\<i\> |" in markdown
    assert r"\$\textbackslash{}x\_\{1\$ \& 5\%" in latex
    best = f"{wide.iloc[0].max():.4f}"
    assert f"**{best}**" in markdown
    assert rf"\textbf{{{best}}}" in latex
    drawn = "".join(ElementTree.parse(files[".svg"]).getroot().itertext())
    assert all(name in drawn for name in names)
    assert files[".pdf"].read_bytes().startswith(b"%PDF")


def test_comparison_run_links_to_its_sources(wide):
    source = log_run("search")
    entry = compare(long(wide[["a", "d"]]), runs={source: "a on yeast"})
    [run] = client().search_runs([experiment_id("mlhl")], f"tags.`compared/0` = '{source}'")
    assert f"[a on yeast](#/runs/{source})" in run.data.tags["mlflow.note.content"]
    assert run.data.metrics["f1_micro/p_value"] == entry["p_value"]
    logged = {artifact.path for artifact in client().list_artifacts(run.info.run_id)}
    assert logged == {path.name for path in Path("out").iterdir()}
