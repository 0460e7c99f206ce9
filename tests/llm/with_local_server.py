"""Start `transformers serve` with a small model, run test_local_server.py against it, and stop it.

It needs `pip install 'transformers[serving]'`. Arguments go to pytest.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SECONDS_TO_START = 600


def wait_for(server, port):
    deadline = time.monotonic() + SECONDS_TO_START
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    sys.exit("The server did not start.")


def main():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HUSTINGS_LLM_MODEL": MODEL,
        "HUSTINGS_LLM_URL": f"http://127.0.0.1:{port}/v1",
    }
    serve = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([*serve, "--host", "127.0.0.1", "--port", str(port)], env=environment) as server:
        try:
            wait_for(server, port)
            check = [sys.executable, "-m", "pytest", Path(__file__).with_name("test_local_server.py"), *sys.argv[1:]]
            return subprocess.run(check, env=environment).returncode
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
