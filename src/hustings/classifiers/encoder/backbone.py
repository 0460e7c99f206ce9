"""Finding a pretrained encoder, on the hub or in a folder, and loading it."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from hustings.core import extras
from hustings.core.errors import HustingsError, listing
from hustings.core.files import file_digest
from hustings.core.progress import log

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise transformers asks a hub service to convert a checkpoint that has no safetensors.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


_WEIGHTS = [f"{file}{index}" for file in ("model.safetensors", "pytorch_model.bin") for index in ("", ".index.json")]


@dataclass(frozen=True)
class Backbone:
    name: str
    """A hub id, or the absolute path of a folder."""
    revision: str
    """The hub's commit, or a digest of the folder's weights."""
    folder: Path
    """Where its files are, or will be once they are downloaded."""

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        """Pin `name` to what it holds now, or to `revision`."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            weights = sorted([*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")])
            digest = hashlib.sha256("".join(map(file_digest, weights)).encode()).hexdigest()
            if revision not in (None, digest):
                raise HustingsError(
                    f"The weights in {name!r} are not those that this model was fitted on. "
                    "Restore that backbone, or fit the model again."
                )
            return cls(str(folder.resolve()), digest, folder.resolve())

        from huggingface_hub import constants as hub

        # Some mirrors set years to mean no limit, and httpcore2 cannot wait for over 24 days.
        hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
        # The hub's cache keeps each file in a folder named after its commit. Its client is slow to import.
        folder = Path(hub.HF_HUB_CACHE, "--".join(["models", *name.split("/")]), "snapshots", revision or "")
        if not (re.fullmatch("[0-9a-f]{40}", revision or "") and (folder / "config.json").is_file()):
            from huggingface_hub import hf_hub_download

            with _explained(name):
                folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        return cls(name, folder.name, folder)

    @cached_property
    def tokenizer(self) -> Any:
        extras.require("train", f"Loading {self.name!r}")
        from transformers import AutoTokenizer

        def load(name: str, **options: Any) -> Any:
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
            # Finding no vocabulary file, transformers quietly makes a tokenizer that knows no word.
            files = (self.folder / file for file in ("tokenizer.json", *tokenizer.vocab_files_names.values()))
            if not hasattr(tokenizer, "backend_tokenizer") or not any(map(Path.is_file, files)):
                raise OSError("it has no tokenizer that the `tokenizers` library can run.")
            return tokenizer

        return self.load(load, "tokenizer")

    def read[T](self, file: str, reader: Callable[[str], T]) -> T:
        """Give `reader` the path of one of its files, downloaded first if need be."""
        with _explained(self.name):
            if PureWindowsPath(file).name != file:
                raise OSError(f"{file!r} is not the name of a file in it.")
            if not (self.folder / file).exists() and str(self.folder) != self.name:
                from huggingface_hub import hf_hub_download

                log.warning(f"Downloading {file} of {self.name} from Hugging Face. This happens once.")
                hf_hub_download(self.name, file, revision=self.revision)
            return reader(str(self.folder / file))

    def require_weights(self) -> None:
        """Without downloading them."""
        from huggingface_hub import file_exists

        on_hub = (file_exists(self.name, file, revision=self.revision) for file in _WEIGHTS)
        with _explained(self.name):
            here = any((self.folder / file).is_file() for file in _WEIGHTS)
            if not (here or (str(self.folder) != self.name and any(on_hub))):
                raise OSError("it has no PyTorch weights.")

    def longest_input(self) -> int:
        config = self.config()
        # RoBERTa and its relatives number their positions from 2.
        positions = getattr(config, "max_position_embeddings", 512) - (2 if config.pad_token_id == 1 else 0)
        return min(positions, self.tokenizer.model_max_length)

    def config(self) -> Any:
        extras.require("train", f"Loading {self.name!r}")
        from transformers import AutoConfig

        return self.load(AutoConfig.from_pretrained, "configuration")

    def model(self, config: Any) -> Any:
        from transformers import AutoModel

        model, report = self.weights(AutoModel, config=config, output_loading_info=True)
        if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
            raise HustingsError(
                f"The backbone {self.name!r} lacks weights for {listing(missing, most=3)}. Choose a complete encoder."
            )
        # The heads pool for themselves. A checkpoint without a pooler would get a random one in each process.
        if hasattr(model, "pooler"):
            model.pooler = None
        return model

    def weights(self, architecture: Any, **options: Any) -> Any:
        # Otherwise transformers downloads compiled code and runs it: on any GPU, and wherever config.json names some.
        own_code = {"use_kernels": False, "attn_implementation": None, "experts_implementation": None}
        return self.load(architecture.from_pretrained, "weights", dtype="float32", **own_code, **options)

    def load(self, load: Callable[..., Any], what: str, **options: Any) -> Any:
        """From the hub's cache if it is there, so that a downloaded model uses no network."""
        from transformers.utils import logging

        logging.set_verbosity_error()
        with _explained(self.name):
            try:
                # By path, because given an id, transformers asks the hub even with `local_files_only`.
                with _no_progress_bars():
                    return load(str(self.folder), trust_remote_code=False, **options)
            except Exception:  # A tokenizer that lacks its files fails in many ways.
                if str(self.folder) == self.name:
                    raise
            log.warning(f"Downloading the {what} of {self.name} from Hugging Face. This happens once.")
            return load(self.name, revision=self.revision, trust_remote_code=False, **options)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub client, its HTTP library and the loaders share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise HustingsError(
            f"Could not download or read the backbone {name!r}: {cause}\nExpected a Hugging Face model id or a "
            "folder that holds an encoder. Check the name, your connection and your free disk space."
        ) from error
