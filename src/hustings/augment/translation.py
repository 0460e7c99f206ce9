"""Making rows in other languages with a Hugging Face translation model."""

import re
from functools import cached_property
from typing import Annotated, Any

import langcodes
import polars as pl
from pydantic import Field, PositiveInt, field_validator
from sentencex import segment

from hustings.augment.method import SOURCE_ROW, Method
from hustings.classifiers.encoder.backbone import Backbone
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log, progress
from hustings.core.settings import Settings
from hustings.core.task import LANG
from hustings.llm.client import Client
from hustings.llm.services import Service
from hustings.tables.languages import UNDETERMINED, language_code

# NLLB writes deu_Latn, and mBART de_DE.
_LANGUAGE_TOKEN = re.compile(r"[a-z]{2,3}_[A-Z][A-Za-z]{1,3}")


class TranslationSettings(Settings):
    """docs/papers.md explains each setting."""

    kind: str
    model: str = "facebook/nllb-200-distilled-600M"
    revision: str | None = None
    source: str = "eng"
    languages: Annotated[tuple[str, ...], Field(min_length=1)]
    prefix: str = ""
    beams: PositiveInt = 1
    max_length: Annotated[int, Field(ge=8)] = 256
    batch_size: PositiveInt = 16

    @field_validator("source", "languages", mode="before")
    @classmethod
    def _are_languages(cls, given: Any) -> Any:
        for name in given if isinstance(given, list | tuple) else [given]:
            if language_code(str(name)) in (None, UNDETERMINED):
                raise ValueError(f"expected a language code such as 'de', 'deu' or 'deu_Latn', but found {name!r}.")
        return given


def spelled_for_model(language: str, known: dict[str, int]) -> str:
    """The model's own spelling of a language. NLLB has several kinds of Arabic, and two scripts for Chinese."""
    alike = [name for name in known if language_code(name) == language_code(language)]
    found = [language] if language in known else [n for n in alike if n.startswith(f"{language}_")] or alike
    if len(found) != 1:
        raise HustingsError(
            f"The translation model has {'several' if found else 'no'} languages that match {language!r}. "
            f"Choose from {listing(found or known)}."
        )
    return found[0]


class Translation(Method[TranslationSettings]):
    """It translates a row's inputs and context a sentence at a time, since such models drop the rest of a paragraph."""

    settings_type = TranslationSettings

    def make(self, rows: pl.DataFrame, client: Client, services: list[Service]) -> pl.DataFrame:
        rows = self._sources(rows.with_row_index(SOURCE_ROW))
        starts = self._starts()
        fields = [f for f in (*self.task.inputs, self.task.context) if f and rows[f].is_not_null().any()]
        source = langcodes.standardize_tag(str(language_code(self.settings.source)), macro=True)
        texts = {
            text: [sentence.strip() for sentence in segment(source, text) if sentence.strip()]
            for field in fields
            for text in rows[field].drop_nulls()
        }
        sentences = sorted({sentence for own in texts.values() for sentence in own}, key=lambda s: (len(s), s))
        made = []
        for language, start in starts.items():
            done = self._translate(sentences, language, start)
            whole = {text: " ".join(done[s] for s in own) for text, own in texts.items() if all(map(done.get, own))}
            kept = rows.filter(pl.col(field).is_null() | pl.col(field).is_in(list(whole)) for field in fields)
            code = pl.lit(language_code(language)).alias(LANG)
            made.append(kept.select(SOURCE_ROW, pl.col(fields).replace(whole), code))
            log.info(f"Translated {len(kept):,} rows into {language}.")
            if lost := len(rows) - len(kept):
                log.warning(f"Left out {lost:,} rows in {language}: a sentence passed max_length or came back empty.")
        return pl.concat(made).cast({SOURCE_ROW: pl.Int64})

    def _sources(self, rows: pl.DataFrame) -> pl.DataFrame:
        code = language_code(self.settings.source)
        sources = rows.filter(Classifier.empty_note(self.task).is_null())
        sources = sources.filter(pl.col(LANG) == code) if self.task.multilingual else sources
        if sources.is_empty():
            found = f"the languages {listing(sorted(set(rows[LANG])))}" if self.task.multilingual else "none"
            raise HustingsError(
                f"Expected rows with a text in {code}, but found {found}. Set `source`, or give --lang."
            )
        return sources

    def _starts(self) -> dict[str, int | None]:
        """For each language, the token that its translations start with, if the model has such tokens."""
        settings, tokenizer = self.settings, self._tokenizer
        known = getattr(tokenizer, "lang_code_to_id", None) or {
            name: code for name, code in tokenizer.get_added_vocab().items() if _LANGUAGE_TOKEN.fullmatch(name)
        }
        if known:
            tokenizer.src_lang = spelled_for_model(settings.source, known)
            return {
                name: known[name] for name in (spelled_for_model(language, known) for language in settings.languages)
            }
        if len(settings.languages) > 1:
            raise HustingsError(
                f"{settings.model!r} has no language tokens, so it makes one language a run, but `languages` has "
                f"{len(settings.languages)}. Set the one that it makes, as in --set 'languages=[\"deu\"]'."
            )
        if not settings.prefix and self._checkpoint.config().model_type in ("t5", "mt5"):
            raise HustingsError('A T5 model must be told its task. Set prefix = "translate English to German: ".')
        return {settings.languages[0]: None}

    def _translate(self, sentences: list[str], language: str, start: int | None) -> dict[str, str]:
        """Without those that did not fit or did not end: part of a text may not have its label."""
        settings, tokenizer, model = self.settings, self._tokenizer, self._model
        encoded = zip(sentences, tokenizer([settings.prefix + text for text in sentences])["input_ids"], strict=True)
        fitting = [(sentence, ids) for sentence, ids in encoded if len(ids) <= settings.max_length]
        options = {"num_beams": settings.beams, "max_length": settings.max_length, "do_sample": False}
        options |= {} if start is None else {"forced_bos_token_id": start}
        done = {}
        with progress(f"Translating into {language} (sentences)", len(fitting)) as advance:
            for first in range(0, len(fitting), settings.batch_size):
                part = dict(fitting[first : first + settings.batch_size])
                batch = tokenizer.pad({"input_ids": list(part.values())}, return_tensors="pt").to(model.device)
                for sentence, ids in zip(part, model.generate(**batch, **options).tolist(), strict=True):
                    # Some models start with the end token, and some force one into the last place.
                    if tokenizer.eos_token_id in ids[1 : settings.max_length - 1]:
                        done[sentence] = tokenizer.decode(
                            ids[1 + (start is not None) :], skip_special_tokens=True
                        ).strip()
                advance(len(part))
        return done

    @cached_property
    def _checkpoint(self) -> Backbone:
        return Backbone.find(self.settings.model, self.settings.revision)

    @cached_property
    def _tokenizer(self) -> Any:
        # Before the import, since `config` says what to install if transformers is missing.
        if not self._checkpoint.config().is_encoder_decoder:
            raise HustingsError(f"Expected a translation model, but {self.settings.model!r} is no encoder-decoder.")
        from transformers import AutoTokenizer

        def load(name: str, **options: Any) -> Any:
            # A "</s>" that someone typed is text.
            tokenizer = AutoTokenizer.from_pretrained(name, split_special_tokens=True, **options)
            # Finding no vocabulary file, transformers quietly makes a tokenizer of special tokens alone.
            if len(tokenizer) <= len(tokenizer.get_added_vocab()) + 1:
                raise OSError("its tokenizer has no vocabulary.")
            return tokenizer

        return self._checkpoint.load(load, "tokenizer")

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModelForSeq2SeqLM

        from hustings.classifiers.encoder.device import Device

        return self._checkpoint.weights(AutoModelForSeq2SeqLM).to(Device.for_training("fp32").name)
