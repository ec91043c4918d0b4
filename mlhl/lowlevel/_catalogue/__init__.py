"""The low-level models that a search can name."""

from collections.abc import Mapping
from typing import Any

from mlhl.errors import check_choice
from mlhl.lowlevel._catalogue import distances, linear, trees, wide
from mlhl.spec import ModelSpec
from mlhl.typing import Estimator

#: Seeded searches depend on this order, so a new model goes last.
LOW_LEVELS: dict[str, ModelSpec] = {
    "br-nb": linear.BR_NB,
    "cc-nb": linear.CC_NB,
    "br-rf": trees.BR_RF,
    "cc-rf": trees.CC_RF,
    "br-svm": distances.BR_SVM,
    "cc-svm": distances.CC_SVM,
    "lp-svm": distances.LP_SVM,
    "mlknn": distances.MLKNN,
    "br-logistic": linear.BR_LOGISTIC,
    "cc-logistic": linear.CC_LOGISTIC,
    "ecc-logistic": linear.ECC_LOGISTIC,
    "extra-trees": trees.EXTRA_TREES,
    "forest": trees.FOREST,
    "br-boosting": trees.BR_BOOSTING,
    "kernel-ridge": distances.KERNEL_RIDGE,
    "lp-kernel-ridge": distances.LP_KERNEL_RIDGE,
    "rakel": linear.RAKEL,
    "label-partition": linear.LABEL_PARTITION,
    "br-spikey": linear.BR_SPIKEY,
    "cc-spikey": linear.CC_SPIKEY,
    "lp-logistic": linear.LP_LOGISTIC,
    "lp-spikey": linear.LP_SPIKEY,
    "linear": wide.LINEAR,
    "label-tree": wide.LABEL_TREE,
    "network": wide.NETWORK,
}


def low_level_defaults(name: str) -> dict[str, Any]:
    """Return the parameters that the low-level model ``name`` takes, with their defaults."""
    check_choice("low-level model", name, LOW_LEVELS)
    return LOW_LEVELS[name].defaults


def make_low_level(name: str, params: Mapping[str, Any], random_state: int | None) -> Estimator:
    """Return an unfitted multi-label estimator for scaled numeric features.

    Examples
    --------
    >>> make_low_level("mlknn", {"n_neighbors": 5}, random_state=0)
    MLkNN(k=5)
    """
    check_choice("low-level model", name, LOW_LEVELS)
    return LOW_LEVELS[name].build(params, random_state)
