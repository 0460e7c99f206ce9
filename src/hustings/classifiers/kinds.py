"""The kinds of classifier that a recipe can name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.task import Task

# Named, not imported, so that a recipe loads only what it uses.
KINDS = {
    "encoder": "classifiers.encoder.classifier:Encoder",
    "lexical": "classifiers.lexical.classifier:Lexical",
    "judge": "classifiers.judge.classifier:Judge",
    "stack": "classifiers.ensembles.stack:Stack",
    "vote": "classifiers.ensembles.vote:Vote",
    "cascade": "classifiers.ensembles.cascade:Cascade",
    "debate": "classifiers.ensembles.debate:Debate",
    "by_language": "classifiers.ensembles.by_language:ByLanguage",
    "model": "recipes.member:Fitted",
}


def build(task: Task, settings: Mapping[str, Any], *, where: str = "classifier") -> Classifier[Any]:
    """An unfitted classifier. `where` is its path in the recipe, for messages."""
    kind = settings.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise HustingsError(
            f"In the recipe, at {where}.kind: expected one of {listing(KINDS)}, but found {kind!r}."
            f"{suggest(str(kind), KINDS)}"
        )
    classifier = resolve_name(f"hustings.{KINDS[kind]}")
    if settings.get("targets") == "coarse":  # Unlike a list of names, it suits any task.
        settings = {**settings, "targets": task.coarse_targets}
    parsed = classifier.settings_type.parse(settings, where=where)
    if not hasattr(parsed, "members"):
        return classifier(task, parsed)
    task = task.only(parsed.targets) if parsed.targets else task
    members = [
        build(task, parsed.each | member, where=f"{where}.members.{index}")
        for index, member in enumerate(parsed.members)
    ]
    return classifier(task, parsed, members)
