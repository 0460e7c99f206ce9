"""The interval widths that an audit can be expected to give, before anyone codes it."""

from collections.abc import Iterator, Sequence

import numpy as np

from hustings.analysis.prevalence import Audit
from hustings.analysis.sampling import design_weights
from hustings.analysis.shares import Figure, Layout, Shares, shown_labels
from hustings.api.population import Population
from hustings.core.scores import Codes
from hustings.core.task import UNKNOWN, Task

_AGREEMENTS = (0.9, 0.7)
_TRIALS = 8
_MOST_STRATA_SHOWN = 30


def expected_widths(task: Task, population: Population, strata: Codes, rows: Codes, by: Sequence[str]) -> Iterator[str]:
    """Lines that give the first target's widest interval, found by estimating from imagined codes."""
    name, predicted = next(iter(population.predicted.items()))
    target, values = task.targets[name], population.groups(by)[1]
    # A share among the rows that have one predicted label is of no interest.
    shown = 1 < len(values) <= _MOST_STRATA_SHOWN and not any(spec.lower().startswith("pred_") for spec in by)
    groups = {"all rows": None} | {" / ".join(own): index for index, own in enumerate(values) if shown}
    layout = Layout(strata, strata, [(index,) for index in range(len(values))], population.clusterings())
    weights, random = design_weights(strata, rows), np.random.default_rng(0)
    reaches: dict[str, list[str]] = {group: [] for group in groups}
    for agreement in _AGREEMENTS:
        trials = []
        for _ in range(_TRIALS):
            codes = _imagined(predicted[rows], len(target.labels), agreement, random)
            audit = Audit(rows, weights, np.eye(len(target.labels))[codes], 0 * rows, rows >= 0)
            shares = Shares(layout, predicted, audit)
            trials.append([_reach(shares.figures(group, shown_labels(target))) for group in groups.values()])
        for group, reach in zip(groups, np.mean(trials, axis=0), strict=True):
            reaches[group].append("no figure" if np.isnan(reach) else f"±{100 * reach:.1f}")
    agreements = " or ".join(f"{agreement:.0%}" for agreement in _AGREEMENTS)
    yield f"95% intervals to expect for {name}, in points, if coders agree with the model on {agreements} of rows:"
    yield from (f"  {group}: {' or '.join(dict.fromkeys(found))}" for group, found in reaches.items())


def _imagined(predicted: Codes, labels: int, agreement: float, random: np.random.Generator) -> Codes:
    """The model's labels, with errors spread evenly over the other labels."""
    guess = np.where(predicted == UNKNOWN, random.integers(labels, size=len(predicted)), predicted)
    wrong = random.permutation(len(predicted)) >= agreement * len(predicted)
    return (guess + wrong * random.integers(1, labels, size=len(predicted))) % labels


def _reach(figures: Sequence[Figure]) -> float:
    return max((figure.share.high - figure.share.low) / 2 if figure.share else np.nan for figure in figures)
