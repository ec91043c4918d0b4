"""Choose and run the significance test that suits a table of scores.

The choice follows Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets"
(2006); the corrected t-test is Nadeau and Bengio's, "Inference for the Generalization Error"
(2003).
"""

import itertools
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from mlhl.typing import Array
from search.compare._scores import REPEATS, Scores

ALPHA = 0.05
MIN_BLOCKS = 3


@dataclass(frozen=True)
class Outcome:
    """The tests of one metric. Where the scores allow no test, its fields are None or empty."""

    #: Best first; the best method of a block has rank 1.
    mean_ranks: dict[str, float]
    #: Effect sizes and p-values of each pair of methods, the better ranked first.
    pairs: list[dict[str, Any]]
    test: Literal["friedman", "wilcoxon", "corrected_t", "paired_bootstrap"] | None = None
    statistic: float | None = None
    p_value: float | None = None
    critical_difference: float | None = None
    effect_size: dict[str, float] = field(default_factory=dict)

    @property
    def significant(self) -> bool:
        """Whether the overall test finds a difference."""
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def differences(self) -> list[tuple[str, str]]:
        """The (better, worse) pairs. Nemenyi's test counts only after Friedman's has rejected."""
        return [
            (pair["first"], pair["second"])
            for pair in self.pairs
            if self.significant and (self.test != "friedman" or pair["nemenyi_p"] < ALPHA)
        ]


def run_tests(scores: Scores) -> Outcome:
    """Rank the methods, and test whether they differ."""
    gains = scores.gains
    ranks = gains.rank(axis=1, ascending=False).mean().sort_values(kind="stable").to_dict()
    n_blocks, n_methods = gains.shape
    if n_methods == 2 and n_blocks == 1 and (error := scores.gap_error or 0) > 0:
        pair = _pair(gains, *ranks)
        z = pair["mean_gain"] / error
        pair["bootstrap_p"] = p_value = float(2 * stats.norm.sf(abs(z)))
        effect = {"mean_gain": pair["mean_gain"]}
        return Outcome(ranks, [pair], "paired_bootstrap", z, p_value, effect_size=effect)
    if n_methods == 2 and n_blocks == 1 and "fold" in scores.averaged:
        return _corrected_t(scores, ranks)
    if n_blocks < MIN_BLOCKS:
        return Outcome(ranks, [_pair(gains, *names) for names in itertools.combinations(ranks, 2)])
    return _wilcoxon(gains, ranks) if n_methods == 2 else _friedman(gains, ranks)


def holm(p_values: Array) -> Array:
    """Adjust p-values by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(adjusted.clip(max=1)[np.argsort(order)])


def _friedman(gains: pd.DataFrame, ranks: dict[str, float]) -> Outcome:
    import scikit_posthocs

    n, k = gains.shape
    all_tied = (gains.nunique(axis=1) == 1).all()
    statistic, p_value = (0.0, 1.0) if all_tied else stats.friedmanchisquare(*gains.T.to_numpy())
    nemenyi = scikit_posthocs.posthoc_nemenyi_friedman(gains.reset_index(drop=True))
    names = list(itertools.combinations(ranks, 2))
    wilcoxon = np.array([_signed_rank(_gap(gains, *pair))[1] for pair in names])
    pairs = [
        _pair(gains, *pair)
        | {"nemenyi_p": float(nemenyi.loc[pair]), "wilcoxon_p": raw, "wilcoxon_holm_p": adjusted}
        for pair, raw, adjusted in zip(
            names, wilcoxon.tolist(), holm(wilcoxon).tolist(), strict=True
        )
    ]
    spread = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    effect = {"kendall_w": float(statistic / (n * (k - 1)))}
    return Outcome(
        ranks, pairs, "friedman", float(statistic), float(p_value), float(spread), effect
    )


def _wilcoxon(gains: pd.DataFrame, ranks: dict[str, float]) -> Outcome:
    # The test weighs the sizes of the gaps, so it may favour the method with fewer wins.
    first, second = ranks
    if _rank_biserial(_gap(gains, first, second)) < 0:
        first, second = second, first
    statistic, p_value = _signed_rank(_gap(gains, first, second))
    pair = _pair(gains, first, second) | {"wilcoxon_p": p_value, "wilcoxon_holm_p": p_value}
    effect = {"rank_biserial": pair["rank_biserial"]}
    return Outcome(ranks, [pair], "wilcoxon", statistic, p_value, effect_size=effect)


def _corrected_t(scores: Scores, ranks: dict[str, float]) -> Outcome:
    gains = scores.repeats if scores.greater_is_better else -scores.repeats
    # Rows that share a seed and a fold share their split, so they count once.
    gains = gains.groupby([name for name in REPEATS if name in gains.index.names]).mean()
    pair, gap = _pair(gains, *ranks), _gap(gains, *ranks)
    if np.ptp(gap) == 0:
        return Outcome(ranks, [pair])
    # Folds share training rows, so the variance of their mean gains a term that more repeats do
    # not shrink: the ratio of test rows to training rows.
    n_folds = len(gains.index.unique("fold"))
    effect = float(gap.mean() / gap.std(ddof=1))
    statistic = effect / np.sqrt(1 / len(gap) + 1 / (n_folds - 1))
    p_value = float(2 * stats.t.sf(abs(statistic), len(gap) - 1))
    pairs = [pair | {"corrected_t_p": p_value}]
    return Outcome(
        ranks, pairs, "corrected_t", float(statistic), p_value, effect_size={"cohen_d": effect}
    )


def _gap(gains: pd.DataFrame, first: str, second: str) -> Array:
    # Without rounding, 95.2 - 95.1 and 71.3 - 71.2 would not tie.
    return np.asarray((gains[first] - gains[second]).round(10))


def _pair(gains: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    gap = _gap(gains, first, second)
    return {
        "first": first,
        "second": second,
        "mean_gain": float(gap.mean()),
        "wins": int((gap > 0).sum()),
        "ties": int((gap == 0).sum()),
        "losses": int((gap < 0).sum()),
        "rank_biserial": _rank_biserial(gap),
    }


def _rank_biserial(gap: Array) -> float:
    gap = gap[gap != 0]
    return float(np.average(np.sign(gap), weights=stats.rankdata(abs(gap)))) if gap.size else 0.0


def _signed_rank(gap: Array) -> tuple[float, float]:
    # The test ignores zeros. Without them SciPy can use the exact distribution more often.
    statistic, p_value = stats.wilcoxon(gap[gap != 0]) if gap.any() else (0.0, 1.0)
    return float(statistic), float(p_value)
