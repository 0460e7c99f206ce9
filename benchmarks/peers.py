"""An encoder as a careful user would deploy it with each runtime's own tools, in batches sorted by length."""

import os
import warnings

import numpy as np
import torch

os.environ.update(ORT_DISABLE_TELEMETRY="1", NNCF_CI="1")  # Both send telemetry otherwise.

from hustings.classifiers.encoder.runtime.engine import core, ov
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import by_length

NAMES = ["ids", "types", "mask"]
TOKENS_A_BATCH = 1024


class Exportable(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network, self.stages = network, torch.nn.ModuleList(network.stages)

    def forward(self, ids, types, mask):
        return self.network(Batch(ids, types, mask))[-1]


def batches(encoder, tokens):
    for group in by_length(tokens, range(len(tokens)), budget=TOKENS_A_BATCH, padding=48):
        batch = Batch.of([tokens[index] for index in group], padding=encoder.tokenizer.padding, device="cpu")
        yield group, {name: getattr(batch, name).numpy() for name in NAMES}


def prepare(encoder, network, rows, folder, *, runtimes):
    """Export and calibrate on `rows`, unless `folder` has the result. For each peer, a function from rows to logits."""
    folder.mkdir(parents=True, exist_ok=True)
    calibration = [feed for row in encoder.tokens(rows) for _, feed in batches(encoder, [row])]
    example = tuple(torch.tensor(line).repeat(2, 1) for line in calibration[0].values())
    runs = {}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        varying = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(NAMES)
        program = torch.export.export(Exportable(network).eval(), example, dynamic_shapes=varying)
        for runtime in runtimes:
            runs |= runtime(program, calibration, folder)

    def on_rows(run):
        def logits(rows):
            groups, feeds = zip(*batches(encoder, encoder.tokens(rows)), strict=True)
            return np.concatenate(run(feeds))[np.argsort(np.concatenate(groups))]

        return logits

    return {name: on_rows(run) for name, run in runs.items()}


def openvino(program, calibration, folder):
    if not (folder / "int8.xml").exists():
        import nncf

        model = ov.convert_model(program)
        ov.save_model(model, folder / "fp32.xml", compress_to_fp16=False)
        rounded = nncf.quantize(model, nncf.Dataset(calibration), model_type=nncf.ModelType.TRANSFORMER)
        ov.save_model(rounded, folder / "int8.xml", compress_to_fp16=False)

    def runner(precision):
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32"}
        queue = ov.AsyncInferQueue(core().compile_model(folder / f"{precision}.xml", "CPU", options))

        def run(feeds):
            found = [None] * len(feeds)
            queue.set_callback(lambda request, at: found.__setitem__(at, request.get_output_tensor().data.copy()))
            for at, feed in enumerate(feeds):
                queue.start_async(feed, at)
            queue.wait_all()
            return found

        return run

    return {f"OpenVINO {precision}": runner(precision) for precision in ("fp32", "int8")}


def onnx_runtime(program, calibration, folder):
    import onnxruntime
    from onnxruntime import quantization

    if not (folder / "int8.onnx").exists():
        torch.onnx.export(program, f=folder / "fp32.onnx", input_names=NAMES, verbose=False)
        used = [given.name for given in onnxruntime.InferenceSession(folder / "fp32.onnx").get_inputs()]
        feeds = ({name: feed[name] for name in used} for feed in calibration)
        quantization.quantize_static(
            folder / "fp32.onnx",
            folder / "int8.onnx",
            type("Reader", (), {"get_next": lambda _: next(feeds, None)})(),
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"MatMulConstBOnly": True},
        )

    def runner(precision):
        session = onnxruntime.InferenceSession(folder / f"{precision}.onnx")
        used = [given.name for given in session.get_inputs()]
        return lambda feeds: [session.run(None, {name: feed[name] for name in used})[0] for feed in feeds]

    return {f"ONNX Runtime {precision}": runner(precision) for precision in ("fp32", "int8")}
