"""What came of a promise of precision, for ``result.json`` and in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlhl.errors import listing
from mlhl.metrics import count_answers
from mlhl.promise import PrecisionThresholds
from mlhl.typing import Array
from search.evaluate.rows import TestRows

__all__ = ["describe_promise", "never_predicted"]


def describe_promise(
    rule: PrecisionThresholds,
    names: list[str],
    aside: TestRows,
    Y: Array,
    predicted: Array,
    *,
    held_out: bool,
) -> dict[str, Any]:
    """Return the ``promise`` entry, from the labels ``predicted`` for test or set-aside rows."""
    # Tags that only the test rows have come last.
    Y, on = Y[:, : len(names)], predicted[:, : len(names)] == 1
    hits, judged, true, _ = map(pd.Series, count_answers(Y, on, axis=0))
    never = np.isinf(rule.thresholds_)
    labels = pd.DataFrame(
        {
            "name": names,
            "threshold": pd.Series(rule.thresholds_, dtype=object).mask(never, None),
            "predicted": on.sum(axis=0),
            "precision": hits / judged,
            "recall": hits / true,
        }
    )
    is_rare = aside.groups_with_label() < rule.fewest_rows
    return {
        "precision": rule.precision,
        "confidence": rule.confidence,
        "rows": len(aside.Y),
        "fewest_rows": rule.fewest_rows,
        "never_predicted": {
            "too_few_rows": labels["name"][never & is_rare].tolist(),
            "too_many_errors": labels["name"][never & ~is_rare].tolist(),
        },
        "scored_on": "test" if held_out else "set_aside",
        "scored_rows": len(Y),
        "labelled_share": float(on.any(axis=1).mean()),
        "labels": labels.to_dict("records"),
    }


def never_predicted(promise: Mapping[str, Any]) -> Iterator[str]:
    """Yield sentences that name the labels for which the promise cannot be made."""
    causes = {
        "too_few_rows": f"too few rows (it takes {promise['fewest_rows']:,} of the "
        f"{promise['rows']:,} that were set aside)",
        "too_many_errors": "too many errors at any threshold that was tested",
    }
    for key, cause in causes.items():
        if names := promise["never_predicted"][key]:
            yield f"Never predicted, for {cause}: {listing(names)}."
