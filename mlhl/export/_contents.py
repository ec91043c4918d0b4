"""Say what a model reveals of its training data."""

from sklearn.svm import SVC, NuSVC

from mlhl.export._indices import parts_of
from mlhl.export._model import Model
from mlhl.graphs import HighLevelClassifier
from mlhl.lowlevel import KernelMatrix, MLkNN


def describe_contents(model: Model, *, has_foreign_types: bool = False) -> str:
    """Return a sentence on what someone who gets the model can read from it."""
    schema, holds = model.schema, ["the names of its features and labels"]
    keepers = (HighLevelClassifier, KernelMatrix, MLkNN, SVC, NuSVC)
    if any(
        (isinstance(part, keepers) and hasattr(part, "n_features_in_")) or hasattr(part, "_fit_X")
        for part in parts_of(model.estimator, set())
    ):
        holds.append("encoded training rows")
    if schema.names_of("text"):
        holds.append("the vocabulary of the training texts")
    if schema.n_values:
        holds.append("the categories and listed names of the training data")
    if model.typical:
        holds.append("three typical values of each column")
    if has_foreign_types:
        holds.append("whatever its own estimator keeps")
    return f"This model holds {'; '.join(holds)}. Share it as carefully as those."
