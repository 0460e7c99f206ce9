"""OpenVINO, without its telemetry."""

import os
import sys
from functools import cache
from typing import Any

# Importing OpenVINO reports the import to its makers. Without the sender, it binds a stub of its own for good.
_sender = sys.modules.get("openvino_telemetry")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
try:
    import openvino as ov
    import openvino.opset13 as ops
finally:
    del sys.modules["openvino_telemetry"]
    sys.modules.update({"openvino_telemetry": _sender} if _sender else {})

# The bindings build their table of NumPy types at first use, under a lock, and let go of the interpreter meanwhile.
# Two threads that came to it together would wait for each other for ever.
ov.Type.f32.to_dtype()

__all__ = ["OPTIONS", "core", "ops", "ov"]

OPTIONS: dict[str, Any] = {
    # A pass for each core is faster than all cores on one pass.
    "PERFORMANCE_HINT": "THROUGHPUT",
    # Left to itself, OpenVINO takes bf16 or fp16 where the processor has them.
    "INFERENCE_PRECISION_HINT": "f32",
    # Each leg has its own threads, and all would be pinned to the first cores.
    "ENABLE_CPU_PINNING": False,
}
# The usual way to limit a library's threads, which schedulers set too.
if os.environ.get("OMP_NUM_THREADS", "").isdecimal():
    OPTIONS["INFERENCE_NUM_THREADS"] = int(os.environ["OMP_NUM_THREADS"])


@cache
def core() -> Any:
    return ov.Core()
