import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import toy
from safetensors.numpy import load_file, save_file

import hustings
from hustings import HustingsError
from hustings.classifiers.encoder.tokens import Tokenizer
from hustings.core.files import file_digest


@pytest.fixture
def own_backbone(backbone, tmp_path):
    return shutil.copytree(backbone, tmp_path / "backbone")


@pytest.fixture
def folder(own_backbone, tmp_path):
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(own_backbone, tuning="lora", epochs=1)}
    hustings.fit(recipe, toy.stance_rows(24), output=tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("part", ["head.output.weight", "lora_B"])
def test_a_missing_tensor_is_an_error_even_if_the_digest_is_right(folder, part):
    path, manifest = folder / "weights.safetensors", json.loads((folder / "manifest.json").read_bytes())
    save_file({name: array for name, array in load_file(path).items() if part not in name}, path)
    (folder / "manifest.json").write_text(json.dumps(manifest | {"files": {path.name: file_digest(path)}}))
    with pytest.raises(HustingsError, match=f"{part}.* missing"):
        hustings.load(folder)


def test_a_tokenizer_that_has_changed_is_found_on_load(folder, own_backbone):
    tokenizer = json.loads((own_backbone / "tokenizer.json").read_bytes())
    (own_backbone / "tokenizer.json").write_text(json.dumps(tokenizer | {"normalizer": None}))
    with pytest.raises(HustingsError, match="other tokens"):
        hustings.load(folder)


def test_a_backbone_that_has_changed_is_found_on_load(folder, own_backbone):
    config = json.loads((own_backbone / "config.json").read_bytes())
    (own_backbone / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 10.0}))
    with pytest.raises(HustingsError, match="other scores"):
        hustings.load(folder)
    toy.make_backbone(own_backbone, layers=3)
    with pytest.raises(HustingsError, match="not those that this model was fitted on"):
        hustings.load(folder)


def test_no_device_is_saved(folder):
    manifest = (folder / "manifest.json").read_text()
    assert not any(f'"{word}' in manifest for word in ("device", "cuda", "mps", "cpu"))


def test_a_loaded_model_reads_the_token_ids_that_it_was_fitted_on(backbone, tmp_path, monkeypatch):
    calls, tokenize = [], Tokenizer.__call__
    monkeypatch.setattr(Tokenizer, "__call__", lambda *given: calls.append(tokenize(*given)) or calls[-1])
    rows = toy.reply_rows(20)
    settings = toy.encoder(backbone, epochs=1, max_length=13, tail=0.3, input="enriched")
    hustings.fit({"task": toy.REPLY, "classifier": settings}, rows, output=tmp_path / "model")
    in_fit = next(call for call in calls if len(call) == len(rows))
    hustings.load(tmp_path / "model").predict(rows)
    assert [row.key() for row in calls[-1]] == [row.key() for row in in_fit]
    assert all(row.cut for row in in_fit)


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(403)

    do_GET = do_HEAD


def test_a_failed_download_gets_one_clear_message(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        (tmp_path / "eng.csv").write_text("text,polarization\na,0\nb,1\n")
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hub")}
        command = [
            sys.executable,
            "-m",
            "hustings",
            "fit",
            "encoder",
            "--train",
            tmp_path / "eng.csv",
            "-o",
            tmp_path / "m",
        ]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
        hub.shutdown()
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "Could not download or read the backbone 'FacebookAI/xlm-roberta-base'" in result.stderr
