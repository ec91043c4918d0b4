"""Real-valued directions from which the search over coded ones starts."""

import numpy as np
from scipy.special import expit

from mlhl.typing import Array

MAX_PATH = 32
_PATIENCE = 6
_NEWTON_STEPS = 2


def logistic_path(cube: Array, target: Array) -> tuple[list[int], Array]:
    """Add axes to a logistic regression one at a time, while they pay for their naming.

    ``cube`` is ``(n_axes, n_rows)`` and ``target`` is boolean. Returns the axes in the order they
    came in, and a lower-triangular matrix with their weights after each addition. scikit-learn's
    solvers take longer to validate their input than a warm Newton step takes here.
    """
    n_axes, n_rows = cube.shape
    mean = cube.mean(axis=1)
    spread = np.sqrt(np.einsum("ij,ij->i", cube, cube) / n_rows - mean**2)
    size = min(n_axes, MAX_PATH)
    design, path = np.ones((size + 1, n_rows)), np.zeros((size, size))
    weights = np.array([np.log(target.sum() / (~target).sum())])
    margins = np.full(n_rows, weights[0])
    axes: list[int] = []
    lengths = []
    for k in range(1, size + 1):
        residual = target - expit(margins)
        pull = np.abs(cube @ (residual - residual.mean())) / spread
        pull[axes] = -1
        axis = int(pull.argmax())
        axes.append(axis)
        design[k] = (cube[axis] - mean[axis]) / spread[axis]
        weights, margins, loss = _improve(design[: k + 1], target, np.append(weights, 0), margins)
        path[k - 1, :k] = weights[1:] / spread[axes]
        lengths.append(loss + k * np.log(n_axes))
        if k - 1 - np.argmin(lengths) >= _PATIENCE:
            break
    return axes, path[: len(axes), : len(axes)]


def _improve(
    design: Array, target: Array, weights: Array, margins: Array
) -> tuple[Array, Array, float]:
    """Take damped Newton steps on the ridge logistic loss; return weights, margins and loss."""
    ridge = np.append(1e-6, np.ones(len(weights) - 1))

    def objective(weights: Array, margins: Array) -> float:
        softplus = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return float(softplus.sum() - margins @ target + ridge @ weights**2 / 2)

    loss = objective(weights, margins)
    for _ in range(_NEWTON_STEPS):
        proba = expit(margins)
        hessian = (design * (proba * (1 - proba))) @ design.T + np.diag(ridge)
        step = np.linalg.solve(hessian, design @ (target - proba) - ridge * weights)
        shift = step @ design
        for rate in (1, 1 / 4, 1 / 16, 1 / 64):
            moved = weights + rate * step, margins + rate * shift
            if (moved_loss := objective(*moved)) < loss:
                (weights, margins), loss = moved, moved_loss
                break
    return weights, margins, loss
