import numpy as np
import pandas as pd
from scipy.special import expit


def table(n=300, seed=0, signal=0.0, offsets=(0, 0, 0)):
    """Return five numbers, and labels that follow the first three as strongly as ``signal``."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    Y = rng.random((n, 3)) < expit(signal * X[:, :3] + offsets)
    return pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(1 * Y).add_prefix("y"))
