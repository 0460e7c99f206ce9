"""A recipe with its classifier, and the model folder that holds both."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from hustings.classifiers.familiarity import Familiarity
from hustings.classifiers.kinds import build
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.files import atomic, file_digest, restore
from hustings.core.progress import log
from hustings.recipes.card import model_card
from hustings.recipes.folder import CARD, FORMAT, MANIFEST, check_files, damaged, digests, read_manifest
from hustings.recipes.folder import check_destination as check_destination
from hustings.recipes.outside import check_outside_paths, remember_outside_paths
from hustings.recipes.recipe import (
    Overrides,
    Recipe,
    RecipeSource,
    TaskSource,
    assignments,
    built_in_recipes,
    read_recipe,
    read_task,
)

_BUILT_IN = Path(__file__).parent / "models"
_LIBRARIES = ("hustings", "numpy", "openvino", "polars", "py3langid", "tokenizers", "torch", "transformers")


@dataclass
class Fitting:
    """What is known about how a model was fitted."""

    rows: int
    dev_rows: int
    collapsed: bool
    familiarity: Familiarity
    measured: list[dict[str, Any]] = field(default_factory=list)
    """Scores on labelled data: each has `data`, `target`, `metric`, `value`, `low` and `high`."""


@dataclass
class StoredModel:
    name: str
    recipe: Recipe
    classifier: Classifier[Any]
    fitting: Fitting | None = None
    """None for a recipe that needs no fitting."""
    digest: str | None = None
    _unread: tuple[Path, dict[str, Any]] | None = None

    @classmethod
    def open(cls, source: RecipeSource, *, task: TaskSource | None = None, overrides: Overrides = ()) -> Self:
        """A built-in model, a model folder or a recipe. No weights are read until `ready`."""
        if not isinstance(source, str | os.PathLike):
            return cls.from_recipe(source, task=task, overrides=overrides)
        folder = built_in_models().get(source) if isinstance(source, str) else None
        folder = folder or Path(source).expanduser()
        restore(folder)
        if folder.is_dir():
            return cls._from_folder(str(source), folder, task, overrides)
        if source not in built_in_recipes() and not folder.is_file():
            raise HustingsError(
                f"There is no model {str(source)!r}.{suggest(str(source), built_in_recipes())} Give a model folder, "
                f"a recipe file, or one of {listing(built_in_models())}."
            )
        return cls.from_recipe(source, task=task, overrides=overrides)

    @classmethod
    def from_recipe(cls, source: RecipeSource, *, task: TaskSource | None = None, overrides: Overrides = ()) -> Self:
        recipe = read_recipe(source, task=task, overrides=overrides)
        name = str(source) if isinstance(source, str | os.PathLike) else recipe.task.name
        return cls(name, recipe, build(recipe.task, recipe.classifier))

    @classmethod
    def _from_folder(cls, name: str, folder: Path, task: TaskSource | None, overrides: Overrides) -> Self:
        manifest, changes = read_manifest(folder), assignments(overrides)
        try:
            recipe = read_recipe(manifest["recipe"], overrides=changes)
            known = manifest["fitting"]
            fitting = known and Fitting(**known | {"familiarity": Familiarity(**known["familiarity"])})
            fitted_for = read_task(manifest["recipe"])
        except (KeyError, TypeError) as error:
            raise damaged(folder, f"its manifest lacks {error}") from None
        if recipe.task != fitted_for or (task and not fitted_for.targets.keys() <= read_task(task).targets.keys()):
            raise HustingsError(f"{name!r} was fitted for the task {recipe.task.name!r}. For another, run `fit` again.")
        if folder.parent != _BUILT_IN:
            named = [value for value in changes.values() if isinstance(value, str)]
            check_outside_paths(name, recipe.classifier, manifest["state"], named=named)
        if fitting and any(setting.rpartition(".")[2] not in ("backbone", "model") for setting in changes):
            fitting.measured = []  # Those scores were of other settings.
        classifier = build(recipe.task, recipe.classifier)
        return cls(name, recipe, classifier, fitting, file_digest(folder / MANIFEST), (folder, manifest))

    def ready(self) -> Classifier[Any]:
        """The classifier, with its weights."""
        if self._unread:
            folder, manifest = self._unread
            check_files(folder, manifest["files"])
            try:
                self.classifier.load(folder, manifest["state"])
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise damaged(folder, f"its manifest and its files disagree about {error}") from None
            self._unread = None
            if self.fitting and self.fitting.collapsed:
                log.warning(
                    f"{self.name!r} collapsed in fitting: it predicts one class for every row. Do not rely on it."
                )
        elif self.fitting is None and self.classifier.needs_fitting:
            raise HustingsError(
                f"{self.name!r} is a recipe that has to be fitted first: hustings fit RECIPE --train FILE -o FOLDER."
            )
        return self.classifier

    @property
    def files(self) -> list[Path]:
        """The recipe or the model's own files, which no output may replace."""
        source = built_in_models().get(self.name, Path(self.name).expanduser())
        names = [MANIFEST, *read_manifest(source)["files"]] if os.path.isfile(source / MANIFEST) else [""]  # noqa: PTH113
        return [source / name for name in names if os.path.isfile(source / name)]  # noqa: PTH113

    def check_destination(self, folder: Path) -> None:
        check_destination(folder)
        inputs = [getattr(part.settings, "model", "") for part in self.classifier.walk()]
        if folder.exists() and any(Path(one).is_dir() and folder.samefile(one) for one in filter(None, inputs)):
            raise HustingsError(f"{str(folder)!r} is a member of this model, and would be lost. Choose another folder.")

    def save(self, folder: Path) -> None:
        self.check_destination(folder)
        classifier = self.ready()
        with atomic(folder) as partial:
            partial.mkdir()
            state = classifier.save(partial)
            settings = _every_setting(classifier)
            manifest = {
                "format": FORMAT,
                "versions": versions(),
                "recipe": self.recipe.model_dump(mode="json", exclude_defaults=True) | {"classifier": settings},
                "labels": {name: target.labels for name, target in classifier.task.targets.items()},
                "fitting": self.fitting and asdict(self.fitting),
                "files": digests(partial),
                "state": state,
            }
            text = json.dumps(manifest, ensure_ascii=False, indent=1) + "\n"
            (partial / MANIFEST).write_bytes(text.encode())
            (partial / CARD).write_bytes(model_card(json.loads(text)).encode())
            remember_outside_paths(settings, state)
        self.digest = hashlib.sha256(text.encode()).hexdigest()


def built_in_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(_BUILT_IN.glob(f"*/{MANIFEST}"))}


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: package.version for name, package in found.items() if package}


def _every_setting(classifier: Classifier[Any]) -> dict[str, Any]:
    """Defaults too, so that a later change of default does not change a saved model."""
    settings = classifier.settings.model_dump(mode="json")
    if "backbone" in settings and (folder := Path(settings["backbone"]).expanduser()).is_dir():
        settings["backbone"] = str(folder.resolve())
    return settings | ({"members": list(map(_every_setting, classifier.members))} if classifier.members else {})
