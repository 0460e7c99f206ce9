"""The client, through the real SDK, against a scripted service."""

import asyncio
import logging
import sqlite3
import threading
import time
from contextlib import closing
from itertools import pairwise

import pytest
import stamina
from scripted import Http, completion, in_turn, serving

from hustings import HustingsError
from hustings.llm import connection
from hustings.llm.client import Client
from hustings.llm.replies import Outcome
from hustings.llm.requests import Generation, Request
from hustings.llm.services import PROVIDERS, Price, Service

KEY = "made-up-key-for-this-test"


@pytest.fixture
def server():
    with serving() as server, stamina.set_testing(True, attempts=100, cap=True):
        yield server


def request(server, user="Hello", *, suffix="", price=None, **options):
    return Request(Service.parse(f"small@{server.url}{suffix}", price), "Be brief.", user, **options)


def reply_to(server, *script, **options):
    server.script = in_turn(*script)
    return Client().ask([request(server, **options)])[0]


def error(status, message, **fields):
    return Http(status, {"error": {"message": message, **fields}})


def test_only_what_is_set_is_sent_and_the_fixed_part_comes_first(server):
    generation = Generation(max_tokens=9, effort="high", extra_body={"thinking": {"type": "enabled"}})
    Client(concurrency=1).ask([request(server), request(server, temperature=0.0, generation=generation)])
    plain = {
        "model": "small",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
    }
    extras = {"temperature": 0.0, "max_tokens": 9, "reasoning_effort": "high", "thinking": {"type": "enabled"}}
    assert [call.body for call in server.calls] == [plain, plain | extras]
    assert server.calls[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(("name", "field"), [("openai/a", "max_completion_tokens"), ("ollama/a:7b", "max_tokens")])
def test_each_provider_gets_its_own_name_for_the_token_limit(name, field):
    body = Request(Service.parse(name), "", "", generation=Generation(max_tokens=9)).body
    assert body.keys() == {"model", "messages", field}


@pytest.mark.parametrize("key", ["n", "stop", "presence_penalty", "model", "messages", "tools", "mcp_servers"])
def test_a_recipe_cannot_reroute_a_call_through_extra_body(key):
    with pytest.raises(HustingsError, match=f"but not '{key}'"):
        Generation.parse({"extra_body": {key: 1}}, where="classifier")


def test_a_recipe_cannot_hide_an_address_or_a_template_deeper_in_extra_body():
    for extra in ({"extra_body": {"api_base": "x"}}, {"thinking": ["a.b"]}, {"chat_template_kwargs": {"a": "{{b}}"}}):
        with pytest.raises(HustingsError, match=r"only the table `google`|must be one word"):
            Generation.parse({"extra_body": extra}, where="classifier")
    gemini = {"extra_body": {"google": {"thinking_config": {"thinking_level": "low"}}}, "top_p": 0.9}
    assert Generation(extra_body=gemini).extra_body == gemini


@pytest.mark.parametrize(
    ("sent", "outcome"),
    [
        (completion("", finish="length"), Outcome.CUT),
        (completion("Dodging", finish="length"), Outcome.CUT),
        (completion(None, refusal="I cannot."), Outcome.REFUSED),
        (completion("", finish="content_filter"), Outcome.REFUSED),
        (Http(200, {"choices": [], "usage": {"prompt_tokens": 5}}), Outcome.REFUSED),
        (error(400, "Invalid prompt: flagged as against our usage policy"), Outcome.REFUSED),
        (Http(403, {"error": "Content violates usage guidelines. API key ID: 1"}), Outcome.REFUSED),
        (error(400, "This model's maximum context length is 4096 tokens"), Outcome.TOO_LONG),
        (error(400, "No.", param=None), Outcome.FAILED),
        (completion("Dodging", finish="insufficient_system_resource"), Outcome.FAILED),
        (Http(200, {}), Outcome.FAILED),
        (Http(200, {"choices": [{"finish_reason": "stop"}]}), Outcome.FAILED),
        (Http(200, {"choices": "none"}), Outcome.FAILED),
        (Http(200, {"error": {"message": "upstream"}}), Outcome.FAILED),
        (Http(200, "<html>Sign in</html>"), Outcome.FAILED),
        (Http(500, "down"), Outcome.FAILED),
        (None, Outcome.FAILED),
    ],
)
def test_a_bad_reply_is_counted_and_the_run_goes_on(server, sent, outcome):
    server.script = lambda call: sent if call.user == "bad" else "fine"
    client = Client()
    bad, good = client.ask([request(server, "bad"), request(server, "good")])
    assert (bad.outcome, good.outcome, good.text) == (outcome, Outcome.DONE, "fine")
    assert [usage.failures for usage in client.usage.values()] == [{outcome.value: 1}]


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (error(401, "Incorrect key"), "refused the key.*Incorrect key"),
        (Http(403, "Forbidden"), "refused the key"),
        (Http(403, "<html>This site is prohibited on this network</html>"), "HTTP 403.*prohibited"),
        (Http(400, [{"error": {"message": "API key not valid."}}]), "refused the key.*'API key not valid.'"),
        (error(404, "No such thing"), "does not serve this model"),
        (error(400, "Unsupported value: 'temperature'", param="temperature"), "rejected a setting.*temperature"),
        (error(400, 'Unknown name "seed"', details=[{"fieldViolations": []}]), "rejected a setting.*seed"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), "no quota left"),
        (error(429, "Exhausted", details=[{"quotaId": "GenerateRequestsPerDayPerProject"}]), "no quota left"),
        (error(400, "You have reached your specified API usage limits."), "no quota left"),
        (error(429, "Over the cap", details={"error_code": "enforced_spend_limit_reached"}), "no quota left"),
        (error(429, "Your account is not active", code="billing_not_active"), "no quota left"),
        (Http(429, "Later", {"retry-after": "86400"}), "no quota left"),
    ],
)
def test_a_fault_that_will_not_clear_stops_the_run_with_its_cause(server, sent, message):
    server.script = lambda call: sent
    with pytest.raises(HustingsError, match=message):
        Client(concurrency=1).ask(request(server, str(number)) for number in range(9))
    assert len(server.calls) == 1


def test_a_passing_fault_is_retried_by_one_policy_alone(server):
    assert reply_to(server, Http(503, "busy"), None, "fine").text == "fine"
    assert reply_to(server, Http(500, "down"), user="Again").outcome == Outcome.FAILED
    assert len(server.calls) == 3 + connection.ATTEMPTS


@pytest.mark.parametrize(
    "limited",
    [
        Http(429, "slow down", {"retry-after": "0.1"}),
        Http(429, [{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "0.1s"}]}}]),
    ],
)
def test_a_rate_limit_is_waited_out_as_the_service_says(server, limited):
    times, script = [], in_turn(limited, "fine")
    server.script = lambda call: times.append(time.monotonic()) or script(call)
    assert Client().ask([request(server)])[0].text == "fine"
    assert times[1] - times[0] >= 0.1


def test_calls_keep_to_the_users_rate(server, monkeypatch):
    times, send = [], connection.Connection._send
    monkeypatch.setattr(connection.Connection, "_send", lambda *given: times.append(time.monotonic()) or send(*given))
    Client(rpm=1200).ask(request(server, str(number)) for number in range(4))
    assert len(times) == 4
    assert all(later - earlier >= 0.025 for earlier, later in pairwise(times))


def test_a_long_outage_stops_the_run(server, monkeypatch):
    monkeypatch.setattr(connection, "FAILURES_IN_AN_OUTAGE", 2)
    server.script = lambda call: Http(502, "gateway")
    with pytest.raises(HustingsError, match=r"failed 2 calls running.*gateway"):
        Client(concurrency=1).ask(request(server, str(number)) for number in range(9))


def test_a_server_that_is_not_running_is_named(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(HustingsError, match=f"Cannot reach {server.url}"):
        Client().ask([request(server)])


@pytest.mark.parametrize(
    "sent",
    [
        completion("Yes", reasoning_content="Hm"),
        completion("Yes", reasoning="Hm"),
        completion("<think>Hm</think>\nYes"),
        completion("Hm</think>Yes"),
        completion([{"type": "thinking"}, {"type": "text", "text": "Yes"}], reasoning="Hm"),
    ],
)
def test_visible_text_excludes_reasoning(server, sent):
    reply = reply_to(server, sent)
    assert (reply.text, reply.reasoning) == ("Yes", "Hm")


def test_half_an_emoji_in_a_reply_is_stored(server):
    assert reply_to(server, "Yes \ud83d").text == "Yes ?"


@pytest.mark.parametrize(("read", "outcome"), [(2048, Outcome.TOO_LONG), (5100, Outcome.DONE), (0, Outcome.DONE)])
def test_a_prompt_that_the_server_cut_is_found_by_its_token_count(server, read, outcome):
    assert reply_to(server, completion("Yes", usage={"prompt_tokens": read}), user="word " * 5000).outcome == outcome


@pytest.mark.parametrize(("served", "notices"), [("dearer", 1), ("small-mini", 1), ("small-2026-05-01", 0)])
def test_the_model_that_replied_is_recorded_and_a_substitute_is_named(server, caplog, served, notices):
    server.script = lambda call: completion("Yes", model=served)
    client = Client()
    client.ask([request(server, "a"), request(server, "b")])
    assert [usage.models for usage in client.usage.values()] == [{served: 2}]
    assert caplog.text.count(f"answered by '{served}'") == notices


def test_replies_out_of_order_land_on_their_own_rows_and_concurrency_is_bounded(server):
    together, arrived, most = threading.Barrier(4, timeout=20), set(), []

    def script(call):
        arrived.add(call.user)
        most.append(len(arrived))
        together.wait()
        time.sleep(0.01 * (3 - int(call.user) % 4))
        arrived.remove(call.user)
        return f"to {call.user}"

    server.script = script
    replies = Client(concurrency=4).ask(request(server, str(number)) for number in range(8))
    assert [reply.text for reply in replies] == [f"to {number}" for number in range(8)]
    assert max(most) == 4


def test_the_store_tells_apart_samples_temperatures_prompts_and_endpoints(server):
    server.script = lambda call: str(id(call))
    requests = [
        *(request(server, sample=(number,)) for number in range(5)),
        request(server, sample=(0,), temperature=0.5),
        request(server, "Other", sample=(0,)),
        request(server, sample=(0,), suffix="/other"),
    ]
    first = Client().ask([*requests, requests[0]])
    assert len({reply.text for reply in first}) == len(server.calls) == 8
    assert Client().ask(requests) == first[:8]
    assert len(server.calls) == 8


def test_a_rerun_asks_again_for_a_failure_but_not_for_what_was_paid(server):
    sent = {"failed": Http(500, "down"), "cut": completion("", finish="length")}
    server.script = lambda call: sent[call.user]
    Client().ask(request(server, user) for user in sent)
    server.script, server.calls = lambda call: "fine", []
    assert [reply.outcome for reply in Client().ask(request(server, user) for user in sent)] == ["done", Outcome.CUT]
    assert len(server.calls) == 1


@pytest.mark.parametrize("max_tokens", [None, 5], ids=["no limit", "a limit that leaves out reasoning"])
def test_max_cost_is_not_passed_by_calls_in_flight_and_the_run_resumes(server, max_tokens):
    server.script = lambda call: completion(
        "Yes", usage={"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 1009}
    )
    options = {"price": Price(0, 1000), "generation": Generation(max_tokens=max_tokens)}
    requests = [request(server, str(number), **options) for number in range(10)]
    with pytest.raises(HustingsError, match=r"Stopped at a cost of 3\.0000"):
        Client(max_cost=3.5).ask(requests)
    assert len(server.calls) == 3
    assert len(Client(max_cost=7.5).ask(requests)) == len(server.calls) == 10


def test_it_works_inside_a_running_event_loop(server):
    async def notebook():
        return Client().ask([request(server)])

    assert asyncio.run(notebook())[0].text == "ok"


def test_a_providers_key_and_headers_go_to_no_other_url(server, monkeypatch):
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, KEY)
    for provider in filter(lambda provider: provider.key_variable, PROVIDERS.values()):
        monkeypatch.setenv(provider.key_variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    reply_to(server, "Yes")
    assert KEY not in str(server.calls[0].headers)
    assert "authorization" not in server.calls[0].headers


def test_a_named_key_is_sent_and_reaches_no_message_or_file(server, monkeypatch, cache, caplog):
    monkeypatch.setenv("LAB_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    assert reply_to(server, Http(500, f"Lost {KEY}"), suffix="#LAB_KEY").cause == "HTTP 500: 'Lost [key]'"
    with pytest.raises(HustingsError, match="Check LAB_KEY") as stopped:
        reply_to(server, error(401, f"Wrong: {KEY}"), suffix="#LAB_KEY")
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(stopped.value) + caplog.text
    assert not any(KEY.encode() in path.read_bytes() for path in cache.iterdir())


def test_rows_follow_neither_a_redirect_nor_a_proxy_away_from_a_local_server(server, monkeypatch):
    with serving() as elsewhere:
        monkeypatch.setenv("HTTP_PROXY", elsewhere.url)
        with pytest.raises(HustingsError, match="HTTP 307"):
            reply_to(server, Http(307, "", {"location": f"{elsewhere.url}/chat/completions"}))
    assert (len(server.calls), len(elsewhere.calls)) == (1, 0)


@pytest.mark.parametrize(
    "name", ["m@http://me:secret@localhost/v1", "m@http://localhost?key=secret", "m@http://h#secret"]
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(name):
    with pytest.raises(HustingsError, match="environment variable") as stopped:
        Service.parse(name)
    assert "secret" not in str(stopped.value)


def test_names_of_services(monkeypatch):
    assert Service.parse("huggingface/org/model").model == "org/model"
    assert Service.parse("org/model@2@http://localhost:1/v1/").model == "org/model@2"
    assert Service.parse("huggingface/org/model:cheapest").is_named("org/model")
    assert not Service.parse("ollama/model:70b").is_named("model:8b")
    with pytest.raises(HustingsError, match="Did you mean 'openai'"):
        Service.parse("opnai/model")
    monkeypatch.delenv("XAI_API_KEY", raising=False)
    with pytest.raises(HustingsError, match="XAI_API_KEY, which is not set"):
        Service.parse("xai/model").key()


def test_a_newer_store_or_another_file_is_refused_and_left_alone(server, tmp_path):
    store, other = tmp_path / "replies.sqlite", tmp_path / "rows.csv"
    Client(replies=store).ask([request(server)])
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(HustingsError, match=r"has format 2.*reads format 1"):
        Client(replies=store).ask([request(server)])
    other.write_text("text\nhello\n")
    with pytest.raises(HustingsError, match="Choose another file"):
        Client(replies=other).ask([request(server)])
    assert other.read_text() == "text\nhello\n"
