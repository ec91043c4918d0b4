"""Say what the tests found, and what they cannot show."""

from collections.abc import Sequence

from search.compare._scores import Scores
from search.compare._statistics import MIN_BLOCKS, Outcome
from search.report import counted

_TESTS = {
    "friedman": "Friedman χ²",
    "wilcoxon": "Wilcoxon W",
    "corrected_t": "corrected resampled t",
    "paired_bootstrap": "paired bootstrap z",
}
_EFFECTS = {
    "kendall_w": "Kendall's W",
    "rank_biserial": "rank-biserial r",
    "cohen_d": "Cohen's d",
    "mean_gain": "gain",
}
_FEW_BLOCKS = 10


def conclusion(scores: Scores, outcome: Outcome) -> str:
    """Return the one sentence that a reader should take away."""
    ranks = outcome.mean_ranks
    leaders = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    verb = "ranks" if len(leaders) == 1 else "rank"
    lead = f"{'method' if len(leaders) == 1 else 'methods'} {_quoted(leaders)} {verb} first"
    if outcome.test is None:
        if "fold" in scores.averaged and scores.means.shape == (1, 2):
            return "No test was run: the gap is the same in every fold, so it has no variance."
        if scores.gap_error == 0:
            return "No test was run: the two methods score the same on every resample of the rows."
        return (
            f"The {lead}, but there are too few blocks for a test ({len(scores.means)}): give at "
            f"least {MIN_BLOCKS} data sets, or two methods with a score for each fold of one."
        )
    [(effect, size)] = outcome.effect_size.items()
    figures = (
        f"({_TESTS[outcome.test]} = {outcome.statistic:z.3f}, p = {outcome.p_value:.3g}, "
        f"{_EFFECTS[effect]} = {size:z{'.3g' if effect == 'mean_gain' else '.2f'}})"
    )
    if not outcome.significant:
        return f"The {lead}, but these scores do not show that the methods differ {figures}."
    if outcome.test != "friedman":
        [(better, worse)] = outcome.differences
        return f"The method {_quoted([better])} is better than {_quoted([worse])} {figures}."
    if not outcome.differences:
        return f"The methods differ {figures}: the {lead}, but Nemenyi's test separates no pair."
    return f"The methods differ {figures}: by Nemenyi's test, {_wins(outcome.differences)}."


def caveats(scores: Scores, outcome: Outcome) -> list[str]:
    """Return what a reader must know before quoting the p-value."""
    index, n_blocks = scores.means.index, len(scores.means)
    notes = []
    if scores.averaged:
        used = "in the table" if outcome.test == "corrected_t" else "first"
        notes.append(f"Scores were averaged over {_listed(scores.averaged)} {used}.")
    if outcome.test == "paired_bootstrap":
        notes.append("The test resamples the held-out rows. It leaves out the luck of training.")
    if outcome.test not in ("friedman", "wilcoxon"):
        return notes
    if "dataset" in index.names and (n_sets := len(index.unique("dataset"))) < n_blocks:
        notes.append(
            f"The {n_blocks} blocks come from {counted(n_sets, 'data set')}, so they are "
            "not independent and the p-values are too small."
        )
    if outcome.test == "friedman" and n_blocks < _FEW_BLOCKS:
        notes.append(f"With only {n_blocks} blocks, Friedman's p-value is a rough approximation.")
    # The smallest two-sided p-value is 2 / 2**n.
    if n_blocks < 6:
        notes.append(
            f"With only {n_blocks} blocks, Wilcoxon's test cannot reach p < 0.05 however large the "
            "gap. It needs 6."
        )
    return notes


def _wins(differences: list[tuple[str, str]]) -> str:
    """Join the methods that beat the same others into one clause."""
    clauses: dict[str, list[str]] = {}
    for winner in dict.fromkeys(better for better, _ in differences):
        beaten = _quoted([worse for better, worse in differences if better == winner])
        clauses.setdefault(beaten, []).append(winner)
    return "; ".join(
        f"{_quoted(winners)} {'is' if len(winners) == 1 else 'are'} better than {beaten}"
        for beaten, winners in clauses.items()
    )


def _quoted(methods: Sequence[str]) -> str:
    """List methods in quotes, without which a name such as none reads as part of the sentence."""
    return _listed([f"“{name}”" for name in methods])


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
