import polars as pl
import pytest
import torch
import toy
import transformers

import hustings
from hustings import HustingsError
from hustings.analysis.folds import hold_out
from hustings.augment.translation import spelled_for_model
from hustings.recipes.recipe import read_recipe, read_task
from hustings.tables.fields import labelled_rows
from hustings.tables.languages import language_code
from hustings.tables.source import ReadOptions

# What the model is taught. It needs the source's language token to tell the last from the first.
PAIRS = [
    ("eng_Latn", "Tax.", "deu_Latn", "Steuer."),
    ("eng_Latn", "Fools.", "deu_Latn", "Narren."),
    ("eng_Latn", "Tax.", "spa_Latn", "Tasa."),
    ("eng_Latn", "Fools.", "spa_Latn", "Bobos."),
    ("fra_Latn", "Tax.", "deu_Latn", "Zoll."),
]
ROWS = pl.DataFrame({"text": ["Tax.", "Fools. Tax."], "polarization": [0, 1]})


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A random M2M100 with NLLB's own tokenizer class over letters, which learns PAIRS by heart."""
    folder = tmp_path_factory.mktemp("m2m")
    letters = sorted({letter for _, text, _, other in PAIRS for letter in text + other})
    vocabulary = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "▁", *letters])}
    tokenizer = transformers.NllbTokenizer(vocab=vocabulary, merges=[])
    tokenizer.save_pretrained(folder)
    examples = []
    for tokenizer.src_lang, text, tokenizer.tgt_lang, other in PAIRS:
        examples.append(tokenizer(text, text_target=other))
    batch = transformers.DataCollatorForSeq2Seq(tokenizer)(examples)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64, "layerdrop": 0.0}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(0)
    config = transformers.M2M100Config(vocab_size=len(tokenizer), d_model=32, init_std=0.1, **both)
    model = transformers.M2M100ForConditionalGeneration(config).eval()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for _ in range(120):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    return str(folder)


def augment(tiny, rows=ROWS, *, lang="eng", task=None, **settings):
    settings = {"model": tiny, "languages": ["de"], "max_length": 16} | settings
    return hustings.augment("mkj-translate", rows, lang=lang, task=task, set=settings)


def test_each_sentence_is_translated_and_a_row_keeps_its_labels_and_its_fold(tiny, tmp_path, cli):
    ROWS.write_csv(tmp_path / "eng.csv")
    ROWS.with_columns(text=pl.lit("Zoll")).write_csv(tmp_path / "deu.csv")
    settings = ["--set", f"model={tiny}", "--set", 'languages=["de", "spa_Latn"]']
    found = cli("augment", "mkj-translate", tmp_path, *settings).rows
    assert found["lang"].head(4).to_list() == ["deu", "deu", "eng", "eng"]
    assert found.filter(made_by="translation").select("text", "lang", "polarization", "source_row").rows() == [
        ("Steuer.", "deu", "0", "3"),
        ("Narren. Steuer.", "deu", "1", "4"),
        ("Tasa.", "spa", "0", "3"),
        ("Bobos. Tasa.", "spa", "1", "4"),
    ]
    task = read_task("polarization")
    rows = labelled_rows(task, found, ReadOptions())
    for seed in range(4):
        held = set(hold_out(task, rows, 0.3, seed=seed)[1]["text"])
        assert len(held & {"Tax.", "Steuer.", "Tasa."}) in (0, 3)


def test_the_model_is_told_the_source_language(tiny):
    assert augment(tiny, ROWS.head(1), lang="fra", source="fr")["text"].to_list() == ["Tax.", "Zoll."]


def test_both_inputs_and_the_context_are_translated(tiny):
    rows = pl.DataFrame({"question": "Tax.", "answer": "Fools.", "context": ["Tax. Tax.", None], "reply": "given"})
    found = augment(tiny, rows, task=toy.REPLY).tail(2)
    assert found.select("question", "answer", "context").rows() == [
        ("Steuer.", "Narren.", "Steuer. Steuer."),
        ("Steuer.", "Narren.", None),
    ]


@pytest.mark.parametrize(("text", "limit"), [("Tax " * 9, 16), ("Tax.", 8)], ids=["source", "translation"])
def test_a_row_that_would_be_cut_is_left_out(tiny, text, limit, caplog):
    assert len(augment(tiny, ROWS.head(1).with_columns(text=pl.lit(text)), max_length=limit)) == 1
    assert "Left out 1 rows in deu_Latn" in caplog.text


def test_the_recipe_s_languages_are_nllb_s_and_become_the_task_s(tiny):
    recipe, known = read_recipe("mkj-translate"), transformers.AutoTokenizer.from_pretrained(tiny).get_added_vocab()
    names = recipe.classifier["languages"]
    assert set(names) <= set(known) and set(map(language_code, names)) <= set(recipe.task.languages)
    assert [spelled_for_model(code, known) for code in ("ori", "swa")] == ["ory_Orya", "swh_Latn"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"languages": ["zho"]}, "several languages.*zho_Hans"),
        ({"languages": ["Klingonese"]}, "language code"),
        ({"source": "fra"}, "found the languages 'eng'"),
    ],
)
def test_a_mistake_is_named(tiny, settings, message):
    with pytest.raises(HustingsError, match=message):
        augment(tiny, **settings)


def test_an_encoder_is_no_translation_model(backbone):
    with pytest.raises(HustingsError, match="no encoder-decoder"):
        augment(str(backbone))
