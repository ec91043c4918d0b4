"""The winner's results for each label, and the classes that it confuses."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from mlhl.base import label_counts
from mlhl.metrics import count_answers
from search.report._findings import Findings

#: Up to this many labels, the whole table can be taken in at a glance.
_FEW_LABELS = 20
#: The length of a short list of labels or of mistakes.
_SHORT = 8
_MAX_CLASSES = 15
#: Class names with more characters than this in all do not fit side by side on a phone.
_HEADER_CHARACTERS = 25


def label_tables(findings: Findings) -> dict[str, list[dict[str, Any]]]:
    """Return a record for each label and, if there are many, the worst and the commonest."""
    hits, predicted, true, _ = count_answers(findings.Y, findings.predictions["winner"][0], axis=0)
    table = pd.DataFrame(
        {
            "name": _names(findings),
            "train": np.pad(label_counts(findings.Y_train), (0, len(findings.unseen_tags))),
            "true": true,
            "predicted": predicted,
        }
    )
    table["precision"], table["recall"] = hits / table["predicted"], hits / table["true"]
    table["f1"] = 2 * hits / (table["predicted"] + table["true"])
    # Many rare labels tie at an F1 of 0, and the commonest of them costs the most.
    common = table[table["true"] > 0].sort_values("true", ascending=False, kind="stable")
    n_shown = _SHORT if len(table) > _FEW_LABELS else 0
    tables = {
        "labels": table,
        "worst": common.sort_values("f1", kind="stable").head(n_shown),
        "commonest": common.head(n_shown),
    }
    return {name: list(each.to_dict("records")) for name, each in tables.items()}


def confusion(findings: Findings) -> dict[str, Any]:
    """Count rows by true and predicted class, with all but the commonest classes as one."""
    names, on = _names(findings), findings.Y == 1
    true, predicted = (
        x[on.any(axis=1)].argmax(axis=1) for x in (on, findings.predictions["winner"][0])
    )
    shown = np.sort(np.argsort(-on.sum(axis=0), kind="stable")[:_MAX_CLASSES])
    places = np.full(len(names), len(shown))
    places[shown] = np.arange(len(shown))
    titles = [names[j] for j in shown] + ["all others"] * (len(shown) < len(names))
    counts = confusion_matrix(places[true], places[predicted], labels=np.arange(len(titles)))
    wrong = Counter((names[a], names[b]) for a, b in zip(true, predicted, strict=True) if a != b)
    numbered = sum(map(len, titles)) > _HEADER_CHARACTERS and max(map(len, titles)) > 2
    return {
        "rows": list(zip(titles, counts.tolist(), strict=True)),
        "n_named": len(shown),
        "numbered": numbered,
        "mistakes": wrong.most_common(_SHORT) if numbered else [],
    }


def _names(findings: Findings) -> list[str]:
    return [*findings.result["data"]["label_names"], *findings.unseen_tags]
