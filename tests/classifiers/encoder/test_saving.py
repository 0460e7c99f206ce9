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
from hustings.classifiers.encoder.backbone import Backbone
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
    (folder / "manifest.json").write_text(
        json.dumps(manifest | {"files": manifest["files"] | {path.name: file_digest(path)}})
    )
    with pytest.raises(HustingsError, match=f"{part}.* missing"):
        hustings.load(folder)


def test_a_tokenizer_that_has_changed_is_found_on_load(folder, own_backbone):
    tokenizer = json.loads((own_backbone / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["vote"], vocabulary["tax"] = vocabulary["tax"], vocabulary["vote"]
    (own_backbone / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(HustingsError, match="other tokens"):
        hustings.load(folder)


def test_a_backbone_that_has_changed_is_found_on_load(folder, own_backbone, monkeypatch):
    monkeypatch.setenv("HUSTINGS_RUNTIME", "torch")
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


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "camembert", "deberta-v2", "longformer"])
def test_a_backbone_without_its_vocabulary_gets_no_made_up_one(architecture, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": architecture}))
    with pytest.raises(HustingsError, match="has no tokenizer"):
        _ = Backbone.find(str(tmp_path)).tokenizer


COMMIT = "1" * 40


@pytest.fixture
def hub(backbone, tmp_path):
    """A hub that has one model, org/tiny, and a way to run the command line against it with an empty cache."""
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            file = backbone / self.path.rpartition("/")[2]
            found = self.path.startswith("/org/tiny/resolve/") and file.is_file()
            body = file.read_bytes() if found else b""
            self.send_response(200 if found else 404 if "org/tiny" in self.path else 403)
            headers = {"ETag": file_digest(file)} if found else {"X-Error-Code": "EntryNotFound"}
            for name, value in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    def run(*arguments):
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        command = [sys.executable, "-m", "hustings", *arguments]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)

    (tmp_path / "eng.csv").write_text("text,polarization\ngreat,0\nawful,1\n")
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield run, requests
        server.shutdown()


def test_a_backbone_is_downloaded_once_and_pinned_and_then_needs_no_network(hub, tmp_path):
    run, requests = hub
    fitted = run("fit", "encoder", "--set", "backbone=org/tiny", "--train", "eng.csv", "-o", "model")
    assert fitted.returncode == 0, fitted.stderr
    assert json.loads((tmp_path / "model" / "manifest.json").read_bytes())["state"]["revision"] == COMMIT
    requests.clear()
    assert (run("predict", "model", "eng.csv").returncode, requests) == (0, [])


def test_nothing_is_printed_after_a_fit_s_last_notice(hub):
    fitted = hub[0]("fit", "encoder", "--set", "backbone=org/tiny", "--train", "eng.csv", "-o", "model")
    assert fitted.returncode == 0 and "leaked" not in fitted.stderr, fitted.stderr


def test_a_hub_timeout_of_years_is_no_error(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
    fitted = hub[0]("fit", "encoder", "--set", "backbone=org/tiny", "--train", "eng.csv", "-o", "model")
    assert fitted.returncode == 0, fitted.stderr


def test_a_backbone_s_configuration_cannot_have_code_downloaded(hub, own_backbone):
    run, requests = hub
    config = own_backbone / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"attn_implementation": "kernels-community/any"}))
    fitted = run("fit", "encoder", "--set", f"backbone={own_backbone}", "--train", "eng.csv", "-o", "model")
    assert (fitted.returncode, requests) == (0, []), fitted.stderr


def test_no_layer_is_swapped_for_a_gpu_kernel_from_the_hub(backbone):
    found = Backbone.find(str(backbone))
    assert not found.model(found.config()).use_kernels


def test_a_failed_download_gets_one_clear_message(hub):
    result = hub[0]("fit", "encoder", "--train", "eng.csv", "-o", "model")
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "Could not download or read the backbone 'FacebookAI/xlm-roberta-base'" in result.stderr
