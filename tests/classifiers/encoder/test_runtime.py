import asyncio
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
import toy
from polars.testing import assert_frame_equal
from safetensors.torch import load_file, save_file

import hustings
from hustings.classifiers.encoder import running
from hustings.classifiers.encoder.runtime import products
from hustings.classifiers.encoder.runtime.graph import Graph
from hustings.classifiers.encoder.runtime.rounding import Ranges, Rounding

needs_int8 = pytest.mark.skipif(not running.has_int8(), reason="int8 is for x86 processors")
TEXTS = [" ".join(toy.FILLER[start:] * times + ["great"]) for start in range(0, 13, 2) for times in (1, 2, 5)]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A model that is wide enough for int8, with an exit."""
    folder = tmp_path_factory.mktemp("wide")
    backbone = toy.make_backbone(folder / "backbone", layers=3, hidden_size=256, intermediate_size=256)
    settings = toy.encoder(backbone, tuning="lora", top=0.7, exits=[2], sure=0.97, epochs=4)
    model = hustings.fit({"task": toy.STANCE, "classifier": settings}, toy.stance_rows(150), output=folder / "model")
    return folder / "model", model.predict(TEXTS)


def with_runtime(monkeypatch, folder, runtime, rows=TEXTS):
    monkeypatch.setenv("HUSTINGS_RUNTIME", runtime)
    model = hustings.load(folder)
    return model.stored.classifier.runtime, model.predict(rows)


@pytest.mark.parametrize(
    "settings",
    [{"head": "cls", "tuning": "top"}, {"head": "mlp", "tuning": "full"}, {"tuning": "lora", "windows": True}],
    ids=str,
)
def test_the_graph_agrees_with_torch_for_every_head_and_length(backbone, settings, tmp_path, monkeypatch):
    recipe = {"task": toy.REPLY, "classifier": toy.encoder(backbone, epochs=2, max_length=24, **settings)}
    hustings.fit(recipe, toy.reply_rows(32), output=tmp_path / "model")
    rows = [("the tax", " ".join((toy.FILLER * 5)[:words])) for words in range(1, 60, 2)]
    name, found = with_runtime(monkeypatch, tmp_path / "model", "auto", rows)
    assert name == "OpenVINO fp32"
    assert_frame_equal(found, with_runtime(monkeypatch, tmp_path / "model", "torch", rows)[1], abs_tol=1e-5)


def test_deberta_s_relative_positions_are_one_look_up_and_agree_with_torch(tmp_path, monkeypatch):
    relative = {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}
    backbone = toy.make_backbone(tmp_path / "backbone", "deberta-v2", initializer_range=0.3, **relative)
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(backbone, epochs=1, max_length=60)}
    hustings.fit(recipe, toy.stance_rows(24), output=tmp_path / "model")
    assert b"GatherElements" not in Graph.load(tmp_path / "model").legs[0][0]
    found, expected = (with_runtime(monkeypatch, tmp_path / "model", runtime)[1] for runtime in ("fp32", "torch"))
    assert_frame_equal(found, expected, abs_tol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_checkpoint_with_a_head_older_names_and_half_precision_is_bound(backbone, dtype, tmp_path, monkeypatch):
    file = shutil.copytree(backbone, tmp_path / "backbone") / "model.safetensors"
    older = {f"bert.{k}".replace("Norm.weight", "Norm.gamma"): v.to(dtype) for k, v in load_file(file).items()}
    save_file(older, file, {"format": "pt"})
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(file.parent, tuning="lora", epochs=1)}
    model = hustings.fit(recipe, toy.stance_rows(24), output=tmp_path / "model")
    name, found = with_runtime(monkeypatch, tmp_path / "model", "auto")
    assert name == "OpenVINO fp32"
    assert_frame_equal(found, model.predict(TEXTS), abs_tol=1e-5)


def test_a_recipe_can_keep_a_wide_model_in_fp32(wide, tmp_path):
    settings = toy.encoder(wide[0].with_name("backbone"), tuning="lora", epochs=1, quantize=False)
    hustings.fit({"task": toy.STANCE, "classifier": settings}, toy.stance_rows(150), output=tmp_path / "model")
    assert hustings.load(tmp_path / "model").stored.classifier.runtime == "OpenVINO fp32"


def test_the_graph_holds_none_of_the_backbone_s_weights(wide):
    assert all(len(constants) < 4096 for _, constants in Graph.load(wide[0]).legs)


@needs_int8
def test_int8_is_near_fp32_and_the_same_after_a_save_and_from_the_cache(wide, monkeypatch, cache):
    folder, fresh = wide
    for _ in range(2):
        name, found = with_runtime(monkeypatch, folder, "auto")
        assert (name, len(list((cache / "compiled").iterdir()))) == ("OpenVINO int8", 1)
        assert_frame_equal(found, fresh, check_exact=True)
    name, exact = with_runtime(monkeypatch, folder, "fp32")
    assert name == "OpenVINO fp32" and not found.equals(exact)
    assert_frame_equal(found, exact, abs_tol=0.05)
    assert_frame_equal(exact, with_runtime(monkeypatch, folder, "torch")[1], abs_tol=1e-5)


@needs_int8
def test_both_forms_of_the_int8_product_agree(wide, monkeypatch):
    lacks = products.lacks_vnni()
    monkeypatch.setattr(products, "lacks_vnni", lambda: not lacks)
    name, found = with_runtime(monkeypatch, wide[0], "auto")
    assert name == "OpenVINO int8"
    assert_frame_equal(found, wide[1], abs_tol=0.02)


def test_a_row_gets_the_same_scores_to_the_last_digit_in_any_company(wide):
    model, rows = hustings.load(wide[0]), toy.stance_rows(60, seed=3).select("text")
    alone = pl.concat(model.predict(row) for row in rows.iter_slices(1))
    assert_frame_equal(model.predict(rows), alone, check_exact=True)


@needs_int8
def test_int8_that_goes_wrong_on_this_processor_steps_down_to_fp32(wide, monkeypatch, caplog):
    # As a processor that saturates would, this loses part of each sum.
    right = Rounding.weights
    monkeypatch.setattr(Rounding, "weights", lambda *given: (right(*given)[0].clip(-20, 20), *right(*given)[1:]))
    name, found = with_runtime(monkeypatch, wide[0], "auto")
    assert name == "OpenVINO fp32" and "OpenVINO int8 does not reproduce" in caplog.text
    assert_frame_equal(found, with_runtime(monkeypatch, wide[0], "torch")[1], abs_tol=1e-5)


def test_a_damaged_or_unwritable_cache_only_costs_time(wide, cache, monkeypatch):
    hustings.load(wide[0])
    for blob in cache.glob("compiled/*/*.blob"):
        blob.write_bytes(blob.read_bytes()[:100])
    assert_frame_equal(hustings.load(wide[0]).predict(TEXTS), wide[1])
    monkeypatch.setenv("HUSTINGS_CACHE", str(wide[0] / "manifest.json"))
    assert_frame_equal(hustings.load(wide[0]).predict(TEXTS), wide[1])


def test_a_graph_cannot_name_a_file_outside_the_backbone(wide):
    encoder = hustings.load(wide[0]).stored.classifier
    graph = Graph.load(wide[0])
    for file in ("../model/weights.safetensors", r"..\model\weights.safetensors", str(wide[0] / "weights.safetensors")):
        stray = encoder.checkpoint(replace(graph, sources={"x": (file, "head.output.bias")}))
        with pytest.raises(hustings.HustingsError, match="not the name of a file in it"):
            stray.weight("x")


def test_a_rounding_worked_by_hand():
    rounding = Rounding(np.float32([-1, 0]), np.float32([0.5, 1]), np.float32([0, 2]), by_token=False)
    integers, scale, offset = rounding.weights(np.float32([[126, 10.4]]))
    # The mean is levels (2, 2): the exact product there is 20.8, and the rounded one 63 * 2 + 10 * 2.
    assert (integers.tolist(), scale.tolist(), offset.tolist()) == ([[63, 10]], [1], [pytest.approx(20.8 - 146)])


def test_only_steps_by_token_keep_a_spike_that_calibration_never_saw():
    random = np.random.default_rng(0)
    inputs, weight = random.random((200, 16), np.float32), random.standard_normal((8, 16), np.float32)
    ranges = Ranges.of(inputs[:100]) | Ranges.of(inputs[100:])
    inputs[:, 3] = 9
    fixed, by_token = (ranges.rounding(by_token=flag).error(inputs, weight, inputs @ weight.T) for flag in (0, 1))
    assert by_token < 0.03 < 0.5 < fixed


WITHOUT_TORCH = """
import json, sys, types
from unittest.mock import Mock
sys.modules.update(dict.fromkeys(["torch", "transformers", "peft"]))
sender = sys.modules["openvino_telemetry"] = Mock()
sys.modules["openvino_telemetry.backend"] = sender.backend
sockets = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sockets.append(event))
import hustings
found = hustings.load(sys.argv[1]).predict(json.loads(sys.argv[2]))
try:
    hustings.fit({"task": "polarization", "classifier": {"kind": "encoder"}}, [
        {"text": "a", "polarization": 0, "lang": "eng"}, {"text": "b", "polarization": 1, "lang": "eng"}])
except hustings.HustingsError as error:
    print(json.dumps([found.to_dicts(), str(error), list(map(str, sender.mock_calls)), sockets]))
"""


def test_prediction_needs_no_torch_and_sends_nothing(wide):
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    command = [sys.executable, "-c", WITHOUT_TORCH, wide[0], json.dumps(TEXTS)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    rows, message, sent, sockets = json.loads(result.stdout)
    assert (rows, sent, sockets) == (wide[1].to_dicts(), [], [])
    assert 'pip install ".[train]"' in message


def test_the_export_too_has_no_sender(wide):
    from openvino.tools.ovc import convert_impl, telemetry_utils

    assert {convert_impl.tm.__name__, telemetry_utils.tm.__name__} == {"openvino.tools.ovc.telemetry_stub"}


def test_the_runner_returns_in_an_event_loop_and_in_a_forked_worker(wide):
    encoder = hustings.load(wide[0]).stored.classifier
    tokens = encoder.tokenizer(TEXTS)
    expected = running.collect(encoder.runner, tokens)

    async def inside():
        return running.collect(encoder.runner, tokens)

    assert np.array_equal(asyncio.new_event_loop().run_until_complete(inside()), expected)
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(running.collect(encoder.runner, tokens), expected)), daemon=True
    )
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0


FIRST_USE_BY_MANY_THREADS = """
import threading
from concurrent.futures import ThreadPoolExecutor
from hustings.classifiers.encoder.runtime.engine import ov

together = threading.Barrier(16)
print(*set(ThreadPoolExecutor(16).map(lambda _: (together.wait(), ov.Type.i64.to_dtype())[1], range(16))))
"""


def test_threads_that_start_at_the_same_moment_do_not_deadlock():
    assert subprocess.check_output([sys.executable, "-c", FIRST_USE_BY_MANY_THREADS], timeout=60).strip() == b"int64"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_levels_off_as_shapes_recur(wide):
    encoder = hustings.load(wide[0]).stored.classifier
    tokens = encoder.tokenizer([" ".join((toy.FILLER * 5)[:words]) for words in range(1, 61, 3)])

    def resident_after_every_shape():
        for count in range(1, 4):
            running.collect(encoder.runner, tokens * count)
        with open("/proc/self/statm") as file:  # noqa: PTH123
            return int(file.read().split()[1]) * 4096

    first, *_, last = (resident_after_every_shape() for _ in range(4))
    assert last - first < 20 * 2**20
