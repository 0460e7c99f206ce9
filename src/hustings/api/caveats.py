"""What a reader must be told along with corrected shares."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hustings.analysis.comparisons import MOST_PAIRS, Comparisons
from hustings.api.audits import INVALID, Coding
from hustings.api.population import EXCHANGE, TRANSCRIPT, Population
from hustings.core.errors import listing
from hustings.core.task import UNKNOWN

Record = dict[str, Any]

_SCOPES = {
    TRANSCRIPT: "treat transcripts as independent, and generalise to other transcripts like these",
    EXCHANGE: "treat exchanges as independent, and generalise to other exchanges on these same occasions, not to "
    "other occasions",
    None: "treat rows as independent, and generalise to other rows gathered in the same way",
}


def caveats(
    records: Sequence[Record], population: Population, coding: Coding, comparisons: Comparisons, *, finite: bool
) -> list[str]:
    shares = [record for record in records if "versus" not in record]
    notes = [*_audit(population, coding, shares), *_scope(shares, finite)]
    for note in dict.fromkeys(record["note"] for record in shares if "note" in record):
        groups = listing(dict.fromkeys(r["group"] or "all rows" for r in shares if r.get("note") == note), most=4)
        if note.startswith("no figure"):
            notes.append(f"For {groups}, some or all labels have {note}.")
        else:
            notes.append(
                f"Too few rows are coded to correct {groups} alone, so the {note} are assumed to hold for each: the "
                "model finds a label, and raises a false alarm, equally often in all."
            )
    if comparisons.too_many_pairs:
        notes.append(f"There are over {MOST_PAIRS} differences, so none is given. Name one group with --versus.")
    return notes


def _audit(population: Population, coding: Coding, shares: Sequence[Record]) -> Iterator[str]:
    first = shares[0]["target"]
    codes = coding.codes[first]
    coded, drawn = (len(np.unique(rows)) for rows in (coding.rows[codes != UNKNOWN], coding.rows))
    yield f"Corrected with {coded:,} coded rows of {len(population):,}, taking the coders' labels as the truth."
    if coded < drawn:
        yield f"Sampled rows left blank: {drawn - coded:,}. They are assumed to be like the coded ones."
    if invalid := len(np.unique(coding.rows[codes == INVALID])):
        yield f"Rows coded as not a question: {invalid:,}. The corrected shares are of real questions."
    if abstained := int((population.predicted[first] == UNKNOWN).sum()):
        yield f"Rows on which the model abstained: {abstained:,}. They count in the corrected shares only."
    if any("coders" in record for record in shares):
        yield "A row's codes are averaged. The intervals do not allow for what other coders would have said."
    if uncoded := [name for name in population.predicted if name not in coding.codes]:
        yield f"Not coded, so not estimated: {listing(uncoded)}."


def _scope(shares: Sequence[Record], finite: bool) -> Iterator[str]:
    if finite:
        yield "The 95% intervals are for these very rows, and generalise to no others."
        return
    given = [record for record in shares if record["estimate"] is not None]
    for index, unit in enumerate(dict.fromkeys(record.get("cluster") for record in given)):
        scope = _SCOPES.get(unit, f"treat each {unit} as independent, and generalise to others like these")
        groups = dict.fromkeys(r["group"] or "all rows" for r in given if r.get("cluster") == unit)
        yield f"Those for {listing(groups, most=4)} {scope}." if index else f"The 95% intervals {scope}."
