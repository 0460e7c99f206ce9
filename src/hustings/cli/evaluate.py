"""`hustings evaluate`."""

import json as json_module
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.cli.columns import columns

_MOST_TARGETS_IN_DETAIL = 3


@options.sharing(options.predicted)
def evaluate(
    predictions: Annotated[list[Path], typer.Argument(help="The output of `predict`, or a SemEval submission.")],
    gold: options.Gold = None,
    by: options.By = None,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Score predictions against gold labels, with 95% bootstrap intervals."""
    result = hustings.evaluate(predictions, gold or None, by=by or (), **shared)
    print(json_module.dumps(result, indent=1) if json else "\n\n".join(_sections(result)))


def _sections(result: Mapping[str, Any]) -> Iterator[str]:
    targets = result["targets"]
    if subtasks := result["subtasks"]:
        yield columns(
            ["Official metric", "macro-F1 (95% interval)", "averaged over"],
            [
                [
                    f"Subtask {name}",
                    _interval(s, "macro_f1"),
                    f"{len(s['languages'])} languages" if "languages" in s else "",
                ]
                for name, s in subtasks.items()
            ],
        )
    yield _summary("Target, all rows pooled", targets)
    shown = list(targets)[: None if len(targets) <= _MOST_TARGETS_IN_DETAIL else 1]
    per_label = {
        label: scores for name in targets if name not in shown for label, scores in _labels(name, targets[name])
    }
    for name in shown:
        yield _per_label(name, targets[name]["labels"])
        yield _confusion(name, targets[name])
    if per_label:
        yield _per_label("Other targets", per_label)
    for spec, grouped in result["by"].items():
        for name in shown:
            groups = {group: scores[name] for group, scores in grouped["groups"].items() if name in scores}
            yield _summary(f"{name} by {spec}", groups | {"mean of groups": grouped["mean"][name]})


def _labels(name: str, report: Mapping[str, Any]) -> list[tuple[str, Any]]:
    labels = report["labels"]
    return [(f"{name} = {label}", labels[label]) for label in (["1"] if list(labels) == ["0", "1"] else labels)]


def _summary(title: str, reports: Mapping[str, Any]) -> str:
    return columns(
        [title, "rows", "abstentions", "macro-F1 (95% interval)", "accuracy (95% interval)"],
        [
            [name, r.get("rows", ""), r.get("abstentions", ""), _interval(r, "macro_f1"), _interval(r, "accuracy")]
            for name, r in reports.items()
        ],
    )


def _per_label(title: str, labels: Mapping[str, Any]) -> str:
    return columns(
        [title, "gold rows", "precision", "recall", "F1 (95% interval)"],
        [
            [label, s["support"], f"{s['precision']:.4f}", f"{s['recall']:.4f}", _interval(s, "f1")]
            for label, s in labels.items()
        ],
    )


def _confusion(name: str, report: Mapping[str, Any]) -> str:
    found = report["confusion"]
    labels, width = found["labels"], len(found["labels"]) + 1 + bool(report["abstentions"])
    # Many labels would not fit across a screen, so their columns are numbered.
    numbered = len(labels) > 4
    across = [str(index) for index in range(1, len(labels) + 1)] if numbered else labels
    down = [f"{index} {label}" for index, label in enumerate(labels, start=1)] if numbered else labels
    rows = zip(down, found["matrix"], found["abstained"], strict=True)
    return columns(
        [f"{name}: gold \\ predicted", *across, "abstained"][:width],
        [[label, *counts, abstained][:width] for label, counts, abstained in rows],
    )


def _interval(scores: Mapping[str, float], metric: str) -> str:
    return f"{scores[metric]:.4f} ({scores[f'{metric}_low']:.3f} to {scores[f'{metric}_high']:.3f})"
