"""Small invented tasks, rows and backbones that a model can learn in a second."""

import random

import polars as pl

STANCE = {"inputs": ["text"], "targets": {"stance": ["neutral", "favour", "against"]}}
REPLY = {
    "inputs": ["question", "answer"],
    "context": "context",
    "columns": {"group": ["interview"]},
    "targets": {
        "reply": {"labels": ["given", "withheld"], "fallback": "withheld"},
        "how": {
            "labels": ["yes", "no", "refusal", "dodge"],
            "parent": "reply",
            "within": {"yes": "given", "no": "given", "refusal": "withheld", "dodge": "withheld"},
            "unrelated": "dodge",
        },
    },
}
HEAT = {
    "multilingual": True,
    "targets": {"hostile": [0, 1], "insult": {"parent": "hostile"}, "threat": {"parent": "hostile"}},
}

FILLER = ["the", "plan", "bill", "tax", "road", "school", "vote", "today", "council", "new", "we", "they", "about"]
CUES = {
    "neutral": "table", "favour": "great", "against": "awful",
    "yes": "certainly", "no": "never", "refusal": "private", "dodge": "weather",
    "insult": "fools", "threat": "beware",
}  # fmt: skip


def _text(chance, *cues):
    words = chance.choices(FILLER, k=chance.randint(2, 6)) + [CUES[cue] for cue in cues]
    chance.shuffle(words)
    return " ".join(words)


def stance_rows(count=90, seed=0):
    chance = random.Random(seed)
    labels = [STANCE["targets"]["stance"][index % 3] for index in range(count)]
    return pl.DataFrame({"text": [_text(chance, label) for label in labels], "stance": labels})


def reply_rows(count=96, seed=0):
    chance = random.Random(seed)
    within = REPLY["targets"]["how"]["within"]
    return pl.DataFrame(
        {
            "question": _text(chance),
            "answer": _text(chance, how),
            "context": _text(chance),
            "interview": f"interview {index // 8}",
            "reply": within[how],
            "how": how,
        }
        for index, how in zip(range(count), list(within) * count, strict=False)
    )


def heat_rows(count=96, seed=0):
    chance = random.Random(seed)
    kinds = [[], ["insult"], [], ["threat"]] * count
    return pl.DataFrame(
        {
            "text": _text(chance, *cues),
            "lang": chance.choice(["eng", "deu"]),
            "hostile": int(bool(cues)),
            "insult": int("insult" in cues),
            "threat": int("threat" in cues),
        }
        for cues in kinds[:count]
    )


def encoder(backbone, **settings):
    """Settings under which a tiny random backbone learns the toy tasks."""
    usual = {"tuning": "full", "learning_rate": 4e-3, "epochs": 16, "dropout": 0.0, "precision": "fp32"}
    return {"kind": "encoder", "backbone": str(backbone), **usual, **settings}


def make_backbone(folder, architecture="bert", *, layers=2, **config):
    """A random encoder with a word-level tokenizer. RoBERTa's relatives pad with id 1, as the real ones do."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    like_roberta = architecture in ("roberta", "xlm-roberta", "camembert", "longformer", "mpnet")
    specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"] if like_roberta else ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
    vocabulary = {word: index for index, word in enumerate([*specials, *FILLER, *CUES.values(), "a", "no", "."])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] [SEP] $B [SEP]" if like_roberta else "[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(token, vocabulary[token]) for token in ("[CLS]", "[SEP]")],
    )
    names = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "unk")}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 64}
    settings = {"vocab_size": len(vocabulary), "pad_token_id": vocabulary["[PAD]"], "max_position_embeddings": 66}
    torch.manual_seed(0)
    made = transformers.AutoConfig.for_model(architecture, **sizes | settings | config)
    transformers.AutoModel.from_config(made).save_pretrained(folder)
    return folder
