"""The model card, written from a model's manifest."""

from collections.abc import Iterator, Mapping
from typing import Any


def model_card(manifest: Mapping[str, Any]) -> str:
    recipe, fitting = manifest["recipe"], manifest["fitting"]
    task = recipe["task"]
    sections = [
        f"# A hustings model for {task.get('name', 'a custom task')}",
        recipe.get("description") or task.get("description"),
        "Run it with `hustings predict FOLDER FILE`. `manifest.json` has every setting.",
        "## Labels",
        "\n".join(f"- `{name}`: {', '.join(labels)}" for name, labels in manifest["labels"].items()),
        "## Parts",
        "\n".join(_parts(recipe["classifier"], manifest["state"])),
        *(_training(fitting, recipe.get("credit")) if fitting else ()),
        *(("## Limits", recipe["limits"]) if recipe.get("limits") else ()),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _parts(settings: Mapping[str, Any], state: Mapping[str, Any] | None, indent: str = "") -> Iterator[str]:
    line = f"{indent}- {settings['kind']}"
    if state is None:
        yield f"{line}: collapsed in fitting, and left out"
        return
    if "backbone" in state:
        line += f": `{state['backbone']}` at `{state['revision'][:12]}`"
    yield line + (f": `{settings['model']}`" if settings.get("model") else "")
    for member, own in zip(settings.get("members", ()), state.get("members", ()), strict=False):
        yield from _parts(member, own, indent + "  ")


def _training(fitting: Mapping[str, Any], credit: str | None) -> Iterator[str | None]:
    yield "## Training data"
    yield f"{fitting['rows']:,} training rows" + (
        f" and {fitting['dev_rows']:,} dev rows." if fitting["dev_rows"] else "."
    )
    yield credit
    for kind, seen in fitting["familiarity"].items():
        yield f"{kind.capitalize()}: {', '.join(seen)}." if seen else None
    yield "## Accuracy"
    if fitting["collapsed"]:
        yield "**This model collapsed: it predicts one class for every row. Do not use it.**"
    if not fitting["measured"]:
        yield "Not measured. Run `hustings predict` and `hustings evaluate` on rows that it was not fitted on."
        return
    rows = [
        f"| {score['data']} | {score['target']} | {score['metric']} | {score['value']:.3f} "
        f"| {score['low']:.3f} to {score['high']:.3f} |"
        for score in fitting["measured"]
    ]
    yield "\n".join(["| Data | Target | Metric | Score | 95% interval |", "|---|---|---|---|---|", *rows])
