"""PCA-Spikey: classification by the hyperplane with the shortest two-part message."""

from mlhl.spikey._axes import PrincipalAxes
from mlhl.spikey._classifier import SpikeyClassifier
from mlhl.spikey._codes import CODES

__all__ = ["CODES", "PrincipalAxes", "SpikeyClassifier"]
