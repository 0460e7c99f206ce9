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
from hustings.core.files import atomic, file_digest
from hustings.core.progress import log
from hustings.recipes.card import model_card
from hustings.recipes.recipe import (
    Overrides,
    Recipe,
    RecipeSource,
    TaskSource,
    built_in_recipes,
    read_recipe,
    read_task,
)

FORMAT = 1
MANIFEST = "manifest.json"
CARD = "README.md"
_BUILT_IN = Path(__file__).parent / "models"
_LIBRARIES = ("hustings", "numpy", "polars", "py3langid", "tokenizers", "torch", "transformers")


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
        manifest = _read_manifest(folder)
        try:
            recipe = read_recipe(manifest["recipe"], overrides=overrides)
            known = manifest["fitting"]
            fitting = known and Fitting(**known | {"familiarity": Familiarity(**known["familiarity"])})
            fitted_for = read_task(manifest["recipe"])
        except (KeyError, TypeError) as error:
            raise _damaged(folder, f"its manifest lacks {error}") from None
        if recipe.task != fitted_for or (task and not fitted_for.targets.keys() <= read_task(task).targets.keys()):
            raise HustingsError(f"{name!r} was fitted for the task {recipe.task.name!r}. For another, run `fit` again.")
        classifier = build(recipe.task, recipe.classifier)
        return cls(name, recipe, classifier, fitting, file_digest(folder / MANIFEST), (folder, manifest))

    def ready(self) -> Classifier[Any]:
        """The classifier, with its weights."""
        if self._unread:
            folder, manifest = self._unread
            try:
                if changed := [name for name, digest in _digests(folder).items() if manifest["files"][name] != digest]:
                    raise _damaged(folder, f"the weights in {listing(changed)} have changed since they were saved")
                self.classifier.load(folder, manifest["state"])
            except (KeyError, IndexError, TypeError) as error:
                raise _damaged(folder, f"its manifest and its files disagree about {error}") from None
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

    def save(self, folder: Path) -> None:
        check_destination(folder)
        classifier = self.ready()
        with atomic(folder) as partial:
            partial.mkdir()
            state = classifier.save(partial)
            manifest = {
                "format": FORMAT,
                "versions": versions(),
                "recipe": {
                    **self.recipe.model_dump(mode="json", exclude_defaults=True),
                    "classifier": _every_setting(classifier),
                },
                "labels": {name: target.labels for name, target in classifier.task.targets.items()},
                "fitting": self.fitting and asdict(self.fitting),
                "files": _digests(partial),
                "state": state,
            }
            text = json.dumps(manifest, ensure_ascii=False, indent=1) + "\n"
            (partial / MANIFEST).write_bytes(text.encode())
            (partial / CARD).write_bytes(model_card(json.loads(text)).encode())
        self.digest = hashlib.sha256(text.encode()).hexdigest()


def built_in_models() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(_BUILT_IN.glob(f"*/{MANIFEST}"))}


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {name: package.version for name, package in found.items() if package}


def check_destination(folder: Path) -> None:
    """A save replaces the whole folder, so it must hold nothing but an earlier model."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise HustingsError(f"{str(folder)!r} is a file, and a model is a folder. Choose another name.")
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    own = {MANIFEST, CARD, *_read_manifest(folder).get("files", ())} if MANIFEST in found else set()
    if others := sorted(found - own - {".DS_Store"}):
        raise HustingsError(
            f"{str(folder)!r} holds {listing(others, most=3)}, which saving a model there would delete. "
            "Choose a new or empty folder."
        )


def _every_setting(classifier: Classifier[Any]) -> dict[str, Any]:
    """Defaults too, so that a later change of default does not change a saved model."""
    settings = classifier.settings.model_dump(mode="json")
    return settings | ({"members": list(map(_every_setting, classifier.members))} if classifier.members else {})


def _digests(folder: Path) -> dict[str, str]:
    files = [path for path in sorted(folder.rglob("*.safetensors")) if not path.name.startswith("._")]
    if outside := [path.name for path in files if not path.resolve().is_relative_to(folder.resolve())]:
        raise _damaged(folder, f"{listing(outside)} links to a file outside it")
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise HustingsError(
            f"{str(folder)!r} has no {MANIFEST}, so it is not a model folder. `hustings fit` makes one."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        found = manifest["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(folder, f"its {MANIFEST} is not a model's manifest") from None
    if found != FORMAT:
        raise HustingsError(
            f"The model in {str(folder)!r} has format {found!r}, but this version of hustings reads format {FORMAT}. "
            "Upgrade hustings."
        )
    return manifest


def _damaged(folder: Path, how: str) -> HustingsError:
    return HustingsError(f"The model folder {str(folder)!r} is damaged: {how}. Copy it again, or fit it again.")
