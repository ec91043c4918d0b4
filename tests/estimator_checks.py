"""Run scikit-learn's estimator checks on an estimator that takes a 0/1 label matrix."""

from sklearn.utils.estimator_checks import check_estimator

_ONE_AND_TWO = "it uses the classes 1 and 2, and a label matrix holds only 0 and 1"
_TWO_COLUMNS = "it expects two probability columns for one label, and we give one for each label"
_VECTOR = "it passes a vector in place of a label matrix"
EXPECTED_FAILURES = {
    "check_estimators_dtypes": _ONE_AND_TWO,
    "check_classifier_data_not_an_array": _ONE_AND_TWO,
    "check_fit2d_1feature": _ONE_AND_TWO,
    "check_estimator_sparse_array": _TWO_COLUMNS,
    "check_estimator_sparse_matrix": _TWO_COLUMNS,
    "check_classifiers_classes": "it uses strings as classes",
    "check_classifiers_one_label": _VECTOR,
    "check_classifiers_regression_target": _VECTOR,
    "check_classifiers_train": "it expects a vector of predictions for a matrix of one label",
    "check_classifier_not_supporting_multiclass": "we refuse other values in our own words",
    "check_classifiers_multilabel_output_format_predict": "predictions are int8, whatever y was",
}
#: For an estimator whose probabilities can be exactly 0 or 1.
CERTAIN = {
    "check_classifiers_multilabel_output_format_predict_proba": (
        "it rejects probabilities of exactly 0 or 1"
    )
}


def check_multilabel_estimator(estimator, expected_failures=None):
    """Raise if a check fails that neither the list above nor ``expected_failures`` excuses."""
    excused = EXPECTED_FAILURES | (expected_failures or {})
    check_estimator(estimator, expected_failed_checks=excused, on_skip=None)
