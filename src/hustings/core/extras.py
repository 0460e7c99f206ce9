"""Libraries that the base install lacks."""

from importlib.util import find_spec

from hustings.core.errors import HustingsError

_LIBRARIES = {"train": ("torch", "transformers", "peft"), "ray": ("ray",), "llm": ("openai", "stamina")}


def installed(extra: str) -> bool:
    return all(map(find_spec, _LIBRARIES[extra]))


def require(extra: str, purpose: str) -> None:
    if not installed(extra):
        raise HustingsError(
            f'{purpose} needs {_LIBRARIES[extra][0]}. In the folder of hustings\' source, run: pip install ".[{extra}]"'
        )
