"""How far coders agree. `counts` has a row for each item and a column for each label: how many coders chose it."""

from hustings.core.scores import Floats


def krippendorff_alpha(counts: Floats) -> float | None:
    """For nominal labels. None if no item has two coders, or if only one label was used."""
    counts = counts[counts.sum(axis=1) > 1]
    coders, totals = counts.sum(axis=1), counts.sum(axis=0)
    expected = totals.sum() ** 2 - totals @ totals
    if not expected:
        return None
    observed = ((coders**2 - (counts**2).sum(axis=1)) / (coders - 1)).sum()
    return float(1 - (totals.sum() - 1) * observed / expected)


def fleiss_kappa(counts: Floats) -> float | None:
    """Items may have different numbers of coders; each item counts once. None where alpha is."""
    counts = counts[counts.sum(axis=1) > 1]
    if (counts.sum(axis=0) > 0).sum() < 2:
        return None
    coders = counts.sum(axis=1)
    agreeing = ((counts * (counts - 1)).sum(axis=1) / (coders * (coders - 1))).mean()
    chance = ((counts / coders[:, None]).mean(axis=0) ** 2).sum()
    return float((agreeing - chance) / (1 - chance))
