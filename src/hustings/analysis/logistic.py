"""Multinomial logistic regression with an offset for each row, which scikit-learn's lacks."""

from collections.abc import Callable

import numpy as np

from hustings.core.scores import Codes, Floats


def softmax(logits: Floats) -> Floats:
    by_label = np.ascontiguousarray(logits.T)  # NumPy is slow along a short axis.
    shifted = np.exp(by_label - by_label.max(axis=0))
    return (shifted / shifted.sum(axis=0)).T


def fit_logistic(
    forward: Callable[[Floats], Floats], backward: Callable[[Floats], Floats], gold: Codes, *, size: int, penalty: float
) -> Floats:
    """The `size` weights that minimise the summed cross-entropy plus `penalty` / 2 times their squared length.

    `forward` takes weights to logits, and `backward` takes a gradient of the logits to one of the weights.
    """
    from scipy.optimize import minimize

    rows = np.arange(len(gold))

    def objective(weights: Floats) -> tuple[float, Floats]:
        error = softmax(forward(weights))
        loss = -np.log(error[rows, gold] + 1e-300).sum() + penalty / 2 * np.square(weights).sum()
        error[rows, gold] -= 1
        return loss, backward(error) + penalty * weights

    options = {"maxiter": 200, "maxcor": 5, "ftol": 1e-5}
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x
