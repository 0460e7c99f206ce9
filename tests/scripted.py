"""A chat service on loopback that replies as a test tells it to."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import toy


@dataclass
class Call:
    body: dict
    headers: dict
    path: str

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    def field(self, name):
        return re.search(f"<{name}>(.*?)</{name}>", self.user)[1]


@dataclass
class Http:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def completion(content, *, finish="stop", model=None, usage=None, **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return Http(200, {"choices": [choice], "model": model, "usage": usage})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = Call(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        self.server.calls.append(call)
        reply = self.server.script(call)
        if reply is None:
            self.close_connection = True
            return
        if isinstance(reply, str):
            reply = completion(reply, model=call.model)
        data = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "content-type": "application/json",
                "content-length": len(data),
                **reply.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`script` takes a Call. It gives a reply's text, an Http, or None to hang up."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.calls = script, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def llm(self, *models):
        return [f"{model}@{self.url}" for model in models]

    def handle_error(self, request, client_address):
        pass  # A client that was killed on purpose.


@contextmanager
def serving(script=lambda call: "ok"):
    with Server(script) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def in_turn(*replies):
    """A script that gives these replies one after another, and then repeats the last."""
    left = list(replies)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]


def reading_cues(call):
    """A script that is always right about the toy tasks."""
    found = [label for label, cue in toy.CUES.items() if re.search(rf"\b{cue}\b", call.user.split("<reply")[0])]
    if "hostile" not in call.system:
        return f"FINAL_LABEL: {found[0]}"
    labels = {"hostile": bool(found), "insult": "insult" in found, "threat": "threat" in found}
    return "\n".join(f"{name}: {'yes' if value else 'no'}" for name, value in labels.items())


def as_the_row_says(call):
    """A row's answer scripts its replies, as in `a=Dodging,General b=Explicit:900` for the models a and b.

    The samples of a model take its entries in order of temperature, in tenths. `:900` pads a reply to that length,
    and `fail` is an empty reply cut short. `a2=...` is for a debate's later rounds.
    """
    scripts = dict(part.split("=") for part in call.field("answer").split() if "=" in part)
    later = "<reply>" in call.user and f"{call.model}2" in scripts
    entries = scripts[call.model + "2" * later].split(",")
    label, _, length = entries[round(call.body.get("temperature", 0) * 10) % len(entries)].partition(":")
    if label == "fail":
        return completion("", finish="length")
    return f"\nFINAL_LABEL: {label}".rjust(int(length or 40), ".")


NUMBERED = {f"members.{member}.temperatures": [0.0, 0.1, 0.2, 0.3, 0.4] for member in (0, 1)}
"""Overrides under which `as_the_row_says` can tell five samples apart."""


def scripted_rows(*answers, **columns):
    return pl.DataFrame({"question": [f"Question {n}?" for n in range(len(answers))], "answer": answers, **columns})
