"""A judge's throughput and memory, against a loopback service that takes 200 ms over each reply.

python benchmarks/judges.py [--rows 2000] [--concurrency 64]
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

DELAY = 0.2
SAMPLES = 5
REPLY_CHARACTERS = (1_000, 50_000)


def serve(characters, ports):
    """A bare HTTP server, so that the time measured is the client's."""
    message = {"content": "Some reasoning. " * (characters // 16) + "\nFINAL_LABEL: Dodging"}
    body = json.dumps({"model": "small", "choices": [{"message": message, "finish_reason": "stop"}]}).encode()
    reply = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)

    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await asyncio.sleep(DELAY)
                writer.write(reply)

    async def listen():
        server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
        ports.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(listen())


def measure(port, rows, concurrency):
    """Seconds, CPU seconds, seconds for a rerun from the store, and peak megabytes."""
    import hustings

    model = hustings.load("judge", set={"samples": SAMPLES}, llm=f"small@http://127.0.0.1:{port}/v1")
    pairs = [(f"Will you support bill number {row}?", "We shall look at it in due course.") for row in range(rows)]
    with tempfile.TemporaryDirectory() as folder:
        options = {"concurrency": concurrency, "replies": Path(folder) / "replies.sqlite"}
        model.predict([("Is everything imported?", "It is now.")], **options)
        began, cpu = time.perf_counter(), time.process_time()
        labels = model.predict(pairs, **options)["pred_evasion"]
        ended, cpu = time.perf_counter(), time.process_time() - cpu
        model.predict(pairs, **options)
        rerun = time.perf_counter() - ended
    assert labels.to_list() == ["Dodging"] * rows
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return ended - began, cpu, rerun, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--concurrency", type=int, default=64)
    arguments = parser.parse_args()
    calls, most = arguments.rows * SAMPLES, arguments.concurrency / DELAY
    processes = multiprocessing.get_context("spawn")
    print(f"{calls:,} calls, {arguments.concurrency} in flight, which allows {most:.0f} a second.\n")
    print("| Reply (characters) | Calls a second | Of the limit | CPU a call (ms) | Rerun (s) | Peak memory (MB) |")
    print("|---|---|---|---|---|---|")
    for characters in REPLY_CHARACTERS:
        ports = processes.Queue()
        server = processes.Process(target=serve, args=(characters, ports), daemon=True)
        server.start()
        with ProcessPoolExecutor(1, processes) as fresh:
            seconds, cpu, rerun, peak = fresh.submit(
                measure, ports.get(), arguments.rows, arguments.concurrency
            ).result()
        server.terminate()
        rate = calls / seconds
        print(
            f"| {characters:,} | {rate:.0f} | {rate / most:.1%} | {1000 * cpu / calls:.2f} | {rerun:.1f} | {peak:.0f} |"
        )


if __name__ == "__main__":
    main()
