"""Low-level models: multi-label classifiers that work on the features, with no label graph."""

from mlhl.lowlevel._boosting import BoostedTrees
from mlhl.lowlevel._catalogue import LOW_LEVELS, low_level_defaults, make_low_level
from mlhl.lowlevel._catalogue.own import STRATEGIES, estimator_spec
from mlhl.lowlevel._forest import LabelForest
from mlhl.lowlevel._kernels import KernelMatrix
from mlhl.lowlevel._label_tree import LabelTree
from mlhl.lowlevel._linear import LinearClassifier
from mlhl.lowlevel._mlknn import MLkNN
from mlhl.lowlevel._naive_bayes import GaussianNaiveBayes
from mlhl.lowlevel._network import NetworkClassifier
from mlhl.lowlevel._per_label import BinaryRelevance, ChainEnsemble, ClassifierChain, KernelChain
from mlhl.lowlevel._powerset import LabelGroups, LabelPowerset
from mlhl.lowlevel._ridge import KernelRidgeClassifier
from mlhl.lowlevel._svm import CalibratedSVM

__all__ = [
    "LOW_LEVELS",
    "STRATEGIES",
    "BinaryRelevance",
    "BoostedTrees",
    "CalibratedSVM",
    "ChainEnsemble",
    "ClassifierChain",
    "GaussianNaiveBayes",
    "KernelChain",
    "KernelMatrix",
    "KernelRidgeClassifier",
    "LabelForest",
    "LabelGroups",
    "LabelPowerset",
    "LabelTree",
    "LinearClassifier",
    "MLkNN",
    "NetworkClassifier",
    "estimator_spec",
    "low_level_defaults",
    "make_low_level",
]
