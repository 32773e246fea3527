"""What happens when the way to indoubt breaks, or a result cannot be stored."""

import asyncio
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from support.servers import Proxy, drop_first_reply
from support.waiting import PATIENCE_SECONDS, until

import indoubt


def test_the_function_does_not_run_while_indoubt_is_down(client, home):
    effects = []
    note = client.write("app.note")(lambda text: effects.append(text))
    note("before")
    home.stop()
    with pytest.raises(indoubt.Unreachable):
        note("during")
    home.start()
    note("after")
    assert effects == ["before", "after"]


def test_a_report_is_sent_again_until_indoubt_is_back(client, home, caplog):
    @client.write("app.note")
    def note(text: str) -> dict:
        home.stop()
        return {"id": "n1"}

    with ThreadPoolExecutor() as pool:
        call = pool.submit(note.run, "Hi")
        until(lambda: caplog.text.count("will be sent again") >= 5, "several tries")
        home.start()
        outcome = call.result(PATIENCE_SECONDS)

    step = home.step(outcome.run.id)
    assert (step["state"], step["result"]) == ("succeeded", {"id": "n1"})


def test_a_wait_outlasts_a_restart(client, home):
    send = client.write("queue.send")(lambda text: "sent")
    with pytest.raises(indoubt.Pending):
        send("Hi")
    with Proxy(home.url) as proxy, indoubt.Client(proxy.url, home.token) as patient, ThreadPoolExecutor() as pool:
        call = pool.submit(patient.write("queue.send", wait=PATIENCE_SECONDS)(lambda text: "sent"), "Hi")
        until(lambda: any(request.method == "GET" for request in proxy.requests), "the wait to begin")
        home.stop()
        until(lambda: len(proxy.requests) > 7, "more tries than one request gets")
        home.start()
        home.approve()
        assert call.result() == "sent"


@pytest.mark.parametrize("route", ["/v1/runs?", "/begin", "/report"])
def test_a_lost_reply_from_indoubt_leaves_one_effect(home, route):
    effects = []
    action = "queue.send" if route == "/begin" else "app.note"
    with (
        Proxy(home.url, drop_first_reply(lambda request: route in request.path)) as proxy,
        indoubt.Client(proxy.url, home.token) as client,
        ThreadPoolExecutor() as pool,
    ):
        write = client.write(action, wait=PATIENCE_SECONDS)(lambda text: effects.append(text))
        call = pool.submit(write.run, "Hi")
        if route == "/begin":
            until(lambda: any(request.method == "GET" for request in proxy.requests), "the wait to begin")
            home.approve()
        outcome = call.result()

    assert len([request for request in proxy.requests if route in request.path]) == 2
    assert (effects, outcome.is_replayed, outcome.run.state) == (["Hi"], False, "succeeded")


def test_a_permit_that_arrives_after_a_cancellation_is_given_back(home):
    effects = []
    has_permit = threading.Event()
    is_cancelled = threading.Event()

    def hold_reply(request, reply):
        has_permit.set()
        is_cancelled.wait(PATIENCE_SECONDS)
        return reply

    with Proxy(home.url, hold_reply) as proxy, indoubt.Client(proxy.url, home.token) as client:

        @client.write("app.note", wait=PATIENCE_SECONDS)
        async def note(text: str) -> None:
            effects.append(text)

        async def cancel_and_call_again():
            call = asyncio.create_task(note("Hi"))
            await asyncio.to_thread(has_permit.wait)
            call.cancel()
            await asyncio.wait([call])
            is_cancelled.set()
            await note("Hi")

        asyncio.run(cancel_and_call_again())

    reports = [json.loads(request.body)["outcome"] for request in proxy.requests if "/report" in request.path]
    assert reports == ["not_sent", "succeeded"]
    assert effects == ["Hi"]


def test_a_result_that_cannot_be_stored_does_not_stop_the_report(client, home):
    too_deep = []
    for _ in range(100):
        too_deep = [too_deep]
    endless = []
    endless.append(endless)
    results = {"opaque": object(), "nan": float("nan"), "huge": "x" * (17 << 20), "deep": too_deep, "endless": endless}
    note = client.write("app.note")(lambda text: results[text])

    for name, result in results.items():
        outcome = note.run(name)
        assert outcome.result is result
        assert (outcome.run.state, outcome.run.result) == ("succeeded", None), name


def test_a_late_report_settles_the_doubt(client, home):
    @client.write("brief.send", wait=PATIENCE_SECONDS)
    def send(text: str) -> str:
        home.case("in_doubt")
        return "slow"

    with ThreadPoolExecutor() as pool:
        call = pool.submit(send.run, "Hi")
        home.approve()
        assert call.result().run.state == "succeeded"
    assert home.cases("in_doubt") == []


def test_the_caller_keeps_its_result_if_its_token_is_revoked_meanwhile(client, home):
    @client.write("app.note")
    def note(text: str) -> str:
        home.run("agents", "rotate", "bot")
        return "n1"

    outcome = note.run("Hi")

    assert outcome.result == "n1"
    assert "has not recorded" in outcome.message


def test_calls_share_a_connection_but_not_across_a_fork(client, monkeypatch):
    note = client.write("app.note")(lambda text: text)

    def local_port(text):
        note(text)
        [connection] = client._transport._idle
        return connection, connection.sock.getsockname()[1]

    first = local_port("one")
    assert local_port("two") == first
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert local_port("three")[1] != first[1]


def test_tls_trusts_only_the_given_authority(home, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    home.stop()
    home.start("--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    url = f"https://127.0.0.1:{home.port}"

    with indoubt.Client(url, home.token) as client, pytest.raises(indoubt.Unreachable, match="certificate"):
        client.write("app.note")(lambda text: text)("Hi")
    with indoubt.Client(url, home.token, ca_file=tmp_path / "ca.pem") as client:
        assert client.write("app.note")(lambda text: text)("Hi") == "Hi"


@pytest.mark.parametrize("url", ["http://indoubt.invalid", "http://127.0.0.1.invalid", "http://localhost@x.invalid"])
def test_no_client_is_made_for_plain_http_off_loopback(url):
    # Making a client opens no connection.
    with pytest.raises(ValueError, match="unencrypted"):
        indoubt.Client(url, "secret")


def test_a_missing_token_is_named():
    with pytest.raises(ValueError, match="INDOUBT_TOKEN"):
        indoubt.Client()


@pytest.mark.parametrize(("size", "is_kept"), [(10, True), (1 << 20, False)])
def test_a_proxy_that_hangs_up_costs_only_a_large_result(home, size, is_kept):
    hung_up = []

    class HangsUp(Proxy):
        def answer(self, request):
            if "/report" in request.path and len(hung_up) < 4:
                hung_up.append(request)
                return None
            return super().answer(request)

    with HangsUp(home.url) as proxy, indoubt.Client(proxy.url, home.token) as client:
        run = client.write("app.note")(lambda text: "x" * size).run("Hi").run

    assert (run.state, run.result) == ("succeeded", "x" * size if is_kept else None)
