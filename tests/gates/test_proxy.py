"""The official SDKs, through the proxy, to a local upstream, with a live Kuiper."""

import signal
import socket
import threading
from contextlib import ExitStack
from decimal import Decimal

import anthropic
import httpx
import openai
import pytest
from django.db import OperationalError

from engine.operations import holds
from kuiper_client.credentials import Credentials
from kuiper_client.proxy import exchange, tabs
from kuiper_client.proxy.server import build, listen
from kuiper_client.proxy.settings import Settings, api_root
from tests.cli.conftest import config_home, operator, processes  # noqa: F401
from tests.cli.processes import KUIPER, wait_until
from tests.gates.application import CHAT, HELLO, MESSAGE, NO_TLS, Application
from tests.gates.upstream import DEADLINE_SECONDS, Upstream, cut, wait_for_hang_up

# 60 in at $2.50 a million, 40 cached at $1.25, 20 out at $10.
GPT_COST = Decimal("0.0004")
# 50 in at $1, 40 cached at $0.10, 10 written at $2, 20 out at $5.
CLAUDE_COST = Decimal("0.000174")
# As many as the client makes by itself.
ATTEMPTS = 2


class Books:
    def __init__(self, acme):
        self.acme, self._seen = acme, 0

    def held(self):
        return Decimal(self.acme.usage()["held"])

    def charged(self):
        """Since the last look, once nothing is held."""
        wait_until(lambda: self.held() == 0)
        before, self._seen = self._seen, Decimal(self.acme.usage()["total"])
        return self._seen - before


@pytest.fixture
def books(acme):
    return Books(acme)


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def start(live_server, acme, upstream, stack):
    def start(to=upstream.url, kuiper=live_server.url, **settings):
        listener = listen("127.0.0.1", 0)
        application = Application(f"http://127.0.0.1:{listener.getsockname()[1]}", stack)
        login = Credentials(kuiper, acme.key.token)
        server = build(Settings(api_root(to), **settings), login, application.log.append)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return application

    yield start
    stack.close()


@pytest.fixture
def app(start):
    return start()


def text_of(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_each_api_is_answered_and_charged_for_its_reported_usage(app, upstream, books):
    for upstream.compresses in (False, True):
        completion = app.chat()
        assert (completion.choices[0].message.content, completion._request_id) == ("Héllo there", "req_1")
        assert (books.held(), books.charged()) == (0, GPT_COST)
        assert (app.respond().output_text, books.charged()) == ("Héllo there", GPT_COST)
        assert (app.message().content[0].text, books.charged()) == ("Héllo there", CLAUDE_COST)
        embedded = app.openai.embeddings.create(model="text-embedding-3-small", input="Hello")
        assert (embedded.data[0].embedding, books.charged()) == ([0.5, 0.25], Decimal("0.000002"))
    assert upstream.seen[0].body == CHAT
    assert {seen.headers["authorization"] for seen in upstream.seen} == {"Bearer sk-provider"}
    assert upstream.seen[2].headers["anthropic-version"] == app.anthropic.default_headers["anthropic-version"]


def test_streams_are_charged_however_they_are_split_or_compressed(app, upstream, books):
    ways = [(1 << 20, "\n", False), (1, "\r\n", False), (7, "\r", True)]
    for upstream.piece_size, upstream.newline, upstream.compresses in ways:
        assert (text_of(app.chat(stream=True)), books.charged()) == ("Héllo there", GPT_COST)
        last = list(app.respond(stream=True))[-1]
        assert (last.response.output_text, books.charged()) == ("Héllo there", GPT_COST)
        with app.anthropic.messages.stream(**MESSAGE) as stream:
            assert stream.get_final_text() == "Héllo there"
        assert books.charged() == CLAUDE_COST


def test_the_usage_chunk_reaches_only_a_client_that_asked_for_it(app, upstream):
    assert [chunk.usage for chunk in app.chat(stream=True)] == [None] * 3
    assert upstream.seen[0].body["stream_options"] == {"include_usage": True}
    assert list(app.chat(stream=True, stream_options={"include_usage": True}))[-1].usage.total_tokens == 120


def test_chunks_arrive_at_once_and_the_hold_outlasts_a_long_stream(app, upstream, books, clock):
    go_on = threading.Event()
    upstream.edit = lambda events: [events[0], lambda _: go_on.wait(2 * DEADLINE_SECONDS), *events[1:]]
    stream = app.chat(stream=True)
    assert next(stream).choices[0].delta.content == "Héllo"
    clock.advance(seconds=exchange.CALL_SECONDS)
    # The request's 110 bytes and 256 tokens of template at $2.50 a million, and 1,000 out at $10.
    assert books.held() == Decimal("0.010915")
    go_on.set()
    assert (text_of(stream), books.charged()) == (" there", GPT_COST)


def test_a_cut_stream_raises_and_is_charged_its_estimate(app, upstream, books):
    held = []
    upstream.edit = lambda events: [*events[:2], lambda _: held.append(books.held()), cut]
    for call in (app.chat, app.respond, app.message):
        with pytest.raises((openai.APIError, anthropic.APIError), match="broke off"):
            list(call(stream=True))
        assert books.charged() == held[-1] > Decimal("0.005")


def test_an_answer_without_usable_usage_is_charged_its_estimate(app, upstream, books):
    nonsense = {"prompt_tokens": 1, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 9}}
    for usage in (None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -1}, nonsense):
        upstream.edit = lambda answer, usage=usage: answer | {"usage": usage}
        assert app.chat().choices[0].message.content == "Héllo there"
        assert books.charged() == Decimal("0.01088")
    upstream.edit = lambda events: [event for event in events if "usage" not in event]
    assert (text_of(app.chat(stream=True)), books.charged()) == ("Héllo there", Decimal("0.010915"))


def test_a_running_total_in_a_stream_that_ends_early_is_not_taken_for_the_usage(app, upstream, books):
    upstream.edit = lambda events: [events[0] | {"usage": events[-2]["usage"]}]
    assert (text_of(app.chat(stream=True)), books.charged()) == ("Héllo", Decimal("0.010915"))


def test_a_client_that_leaves_stops_the_upstream_and_is_charged_the_estimate(app, upstream, books):
    upstream.edit = lambda events: [events[0], wait_for_hang_up]
    with app.chat(stream=True) as stream:
        next(stream)
    assert upstream.hung_up_on.wait(DEADLINE_SECONDS)
    assert books.charged() == Decimal("0.010915")

    upstream.edit = lambda _: wait_for_hang_up
    body = httpx.Request("POST", app.url, json=CHAT).content
    with socket.create_connection(("127.0.0.1", httpx.URL(app.url).port)) as impatient:
        impatient.sendall(b"POST /chat/completions HTTP/1.1\r\nHost: a\r\n")
        impatient.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        wait_until(lambda: len(upstream.seen) == 2)
    assert books.charged() == Decimal("0.01088")


def test_a_call_is_ended_before_its_hold_would_expire(app, upstream, monkeypatch):
    assert exchange.CALL_SECONDS < tabs.HOLD_SECONDS
    monkeypatch.setattr(exchange, "CALL_SECONDS", 0.2)
    upstream.edit = lambda _: wait_for_hang_up
    with pytest.raises(openai.InternalServerError) as raised:
        app.chat()
    assert (raised.value.status_code, raised.value.code) == (504, "upstream_timeout")


def test_an_upstream_that_fails_costs_nothing(app, start, upstream, books, closed_port):
    upstream.edit = lambda _: [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]
    with pytest.raises(anthropic.APIError, match="Busy"):
        list(app.message(stream=True))

    upstream.status, upstream.headers = 429, {"retry-after": "7"}
    upstream.edit = lambda _: {"error": {"message": "Slow down"}}
    for stream in (False, True):
        with pytest.raises(openai.RateLimitError, match="Slow down") as raised:
            app.chat(stream=stream)
        assert raised.value.response.headers["retry-after"] == "7"

    upstream.status, upstream.headers = 307, {"location": f"{upstream.url}/v1/chat/completions"}
    with pytest.raises(openai.InternalServerError, match="redirects"):
        app.chat()
    assert len(upstream.seen) == 4

    upstream.edit = lambda _: cut
    for failing in (app, start(to=closed_port)):
        with pytest.raises(openai.InternalServerError, match="No answer came"):
            failing.chat()
    assert books.charged() == 0


def test_a_budget_refuses_in_each_providers_shape_and_no_sdk_retries(app, upstream, acme):
    acme.budget("0.004")
    with pytest.raises(openai.APIStatusError) as raised:
        app.openai.with_options(max_retries=3).chat.completions.create(**CHAT, stream=True)
    error = raised.value
    assert (error.status_code, error.code, error.type) == (402, "budget_exceeded", "insufficient_quota")
    with pytest.raises(anthropic.APIStatusError) as raised:
        app.anthropic.with_options(max_retries=3).messages.create(**MESSAGE)
    assert raised.value.status_code == 402
    assert anthropic.types.ErrorResponse.model_validate(raised.value.body | {"request_id": None})
    assert raised.value.body["error"]["type"] == "billing_error"
    assert (len(app.log), upstream.seen) == (2, [])
    assert app.chat(max_tokens=100).usage.total_tokens == 120


def test_tags_reach_kuiper_and_its_other_refusals_reach_the_sdk(start, acme):
    app = start(client="bot", server="openai")
    acme.owner.create("/v1/rate-limits", scope="tool", target="openai__gpt-4o", callsPerMinute=1, burst=1)
    app.chat()
    assert [group["name"] for group in acme.usage(groupBy="client")["groups"]] == ["bot"]
    with pytest.raises(openai.RateLimitError) as raised:
        app.chat()
    assert raised.value.response.headers["retry-after"] == "60"
    acme.owner.put(f"/v1/keys/{acme.key.key_id}/stop")
    with pytest.raises(anthropic.PermissionDeniedError, match="is stopped"):
        app.message()


def test_nothing_is_sent_while_kuiper_is_out_of_reach(start, upstream, closed_port):
    with pytest.raises(openai.InternalServerError) as raised:
        start(kuiper=closed_port).chat()
    assert (raised.value.status_code, raised.value.code, upstream.seen) == (503, "unavailable", [])


def test_a_settlement_survives_an_outage(app, books, monkeypatch):
    monkeypatch.setattr(tabs, "ANSWER_WAIT_SECONDS", 0)
    attempts, settle = [], holds.settle

    def settle_after_an_outage(*arguments, **options):
        attempts.append(1)
        if len(attempts) <= ATTEMPTS:
            raise OperationalError("The database is away.")
        return settle(*arguments, **options)

    monkeypatch.setattr(holds, "settle", settle_after_an_outage)
    assert app.chat().usage.total_tokens == 120
    assert (books.charged(), len(attempts)) == (GPT_COST, ATTEMPTS + 1)


def test_a_model_with_no_price_is_refused_or_counted_as_unpriced(app, start, upstream, acme, books):
    with pytest.raises(openai.BadRequestError, match="--allow-unpriced"):
        app.chat(model="homemade")
    assert upstream.seen == []
    assert text_of(start(allow_unpriced=True).chat(model="homemade", stream=True)) == "Héllo there"
    wait_until(lambda: acme.usage()["unpricedCalls"] == 1)
    assert books.charged() == 0


def test_a_file_overrides_prices_and_a_charge_is_rounded_down(start, books, tmp_path):
    prices = tmp_path / "prices.yaml"
    prices.write_text(
        "gpt-4o: {input_mtok: 0.000019, output_mtok: 0}\n"
        "Homemade: {input_mtok: 1, cache_read_mtok: 0.5, output_mtok: 2, output_reasoning_mtok: 10}"
    )
    app = start(prices=prices)
    app.chat()
    assert books.charged() == Decimal("0.000000001")
    app.chat(model="homemade")
    assert books.charged() == Decimal(60 + 20 + 30 + 50) / 1_000_000


def test_the_model_tier_and_searches_of_the_answer_decide_the_charge(app, upstream, books):
    app.chat(service_tier="priority")
    assert books.charged() == GPT_COST * Decimal("1.7")
    app.respond(tools=[{"type": "web_search"}])
    assert books.charged() == GPT_COST + Decimal("0.01")
    upstream.edit = lambda answer: answer | {"model": "gpt-4o-mini-2024-07-18"}
    app.chat()
    assert books.charged() == Decimal("0.000024")
    steps = [{"type": kind, "input_tokens": 1000, "output_tokens": 100} for kind in ("compaction", "message")]
    upstream.edit = lambda answer: answer | {"usage": answer["usage"] | {"iterations": steps}}
    app.message()
    assert books.charged() == CLAUDE_COST + Decimal("0.0015")


def test_the_default_maximum_goes_upstream_only_when_asked(app, start, upstream):
    app.chat(max_tokens=openai.omit)
    capping = start(default_max_tokens=50, cap_output=True)
    capping.chat(max_tokens=openai.omit)
    capping.respond(max_output_tokens=None)
    capping.chat()
    maximums = [{name: seen.body[name] for name in seen.body if "max" in name} for seen in upstream.seen]
    assert maximums == [{}, {"max_completion_tokens": 50}, {"max_output_tokens": 50}, {"max_tokens": 1000}]


def test_free_routes_pass_and_any_other_is_refused(app, upstream, acme):
    acme.budget("0")
    assert [model.id for model in app.openai.models.list()] == ["gpt-4o"]
    assert app.anthropic.messages.count_tokens(model="claude-haiku-4-5", messages=HELLO).input_tokens == 7
    for call in (
        lambda: app.respond(background=True),
        lambda: app.openai.images.generate(prompt="A comet"),
        lambda: app.openai.batches.create(
            completion_window="24h", endpoint="/v1/responses", input_file_id="f"
        ),
        lambda: app.anthropic.messages.batches.create(requests=[]),
    ):
        with pytest.raises(
            (openai.PermissionDeniedError, anthropic.PermissionDeniedError), match="can't meter"
        ):
            call()
    assert app.http.get("/v1/models/%2E%2E/batches").status_code == 403
    assert len(upstream.seen) == 2


def test_only_the_upstream_is_called_with_or_without_v1_on_either_side(app, start, upstream):
    with Upstream() as other:
        host = other.url.removeprefix("http://")
        for through in (app, start(to=f"{upstream.url}/v1/")):
            for path in ("/messages", "/v1/messages/", "/v1/v1/messages"):
                assert through.http.post(f"{path}?beta=true", json=MESSAGE, headers={"host": host}).is_success
        for target in (f"{other.url}/v1/models", f"//{host}/v1/models", f"/@{host}/v1/models"):
            assert app.http.get("/", extensions={"target": target.encode()}).status_code == 403
        assert other.seen == []
    called = {(seen.headers["host"], seen.target) for seen in upstream.seen}
    assert called == {(upstream.url.removeprefix("http://"), "/v1/messages?beta=true")}


def test_a_bad_request_is_refused_with_its_cause(app, upstream, books, monkeypatch):
    for content, cause in {
        "": "JSON object",
        "[" * 100_000: "JSON object",
        "{}": "`model`",
        '{"model": "gpt-4o", "model": "o3"}': "same field twice",
        '{"model": "gpt-4o", "max_tokens": -1}': "`max_tokens`",
        '{"model": "gpt-4o", "max_tokens": NaN}': "`max_tokens`",
        '{"model": "gpt-4o", "n": "9"}': "`n`",
        '{"model": "gpt-4o", "stream": true, "stream_options": 1}': "`stream_options`",
    }.items():
        answer = app.http.post("/v1/chat/completions", content=content)
        assert (answer.status_code, cause in answer.json()["error"]["message"]) == (400, True), content
    monkeypatch.setattr(exchange, "MAX_BODY_BYTES", 10)
    for content in (b" " * 11, iter([b" " * 11])):
        assert app.http.post("/v1/chat/completions", content=content).status_code == 413
    assert (upstream.seen, books.charged()) == ([], 0)


def test_the_command_keeps_keys_and_prompts_to_itself(processes, upstream, acme, books, stack):  # noqa: F811
    process = processes.start([*KUIPER, "proxy", "--upstream", upstream.url, "--port", "0"])
    app = Application(process.stderr.readline().split()[-1], stack)
    assert app.url.startswith("http://127.0.0.1:")
    key = acme.key.token
    app.openai.with_options(api_key=key).chat.completions.create(**CHAT)
    app.message(extra_headers={"x-kuiper-key": key}, extra_query={"key": "sk-provider"})
    for mistake in ({"extra_query": {"key": key}}, {"user": key}, {"model": key}):
        with pytest.raises(openai.BadRequestError, match="gateway key"):
            app.chat(**mistake)
    assert [key in f"{seen.headers}{seen}" for seen in upstream.seen] == [False, False]
    assert books.charged() == GPT_COST + CLAUDE_COST

    process.send_signal(signal.SIGTERM)
    printed = "".join(process.communicate(timeout=DEADLINE_SECONDS))
    assert "kuiper: gpt-4o: charged $0.0004, of $0.01088 held." in printed
    assert [word for word in (key, "sk-provider", "private", "Traceback") if word in printed] == []


def test_stopping_the_proxy_charges_a_call_that_it_has_to_cut(start, upstream, stack, books, monkeypatch):
    monkeypatch.setattr("kuiper_client.proxy.server.GRACE_SECONDS", 0.01)
    upstream.edit = lambda events: [events[0], wait_for_hang_up]
    url = f"{start().url}/v1/chat/completions"
    with httpx.stream("POST", url, json=CHAT | {"stream": True}, verify=NO_TLS):
        stack.close()
    assert books.charged() == Decimal("0.010915")
