"""Probes and undos, served by the caller's process."""

import asyncio
import threading
from decimal import Decimal

import pytest
from support.servers import Proxy
from support.waiting import PATIENCE_SECONDS, until

import indoubt


def ask_for_undo(home, step_id):
    home.run("writes", "undo", step_id, "--reason", "a mistake", "--yes")


def test_a_probe_settles_a_lost_reply_after_it_has_failed_once(client):
    effects = {}
    probed = []

    @client.write("app.price", wait=PATIENCE_SECONDS)
    def price(amount: Decimal) -> dict:
        effects[indoubt.step_id()] = {"id": "p1"}
        raise TimeoutError

    @price.probe
    def find(amount: Decimal) -> dict | None:
        probed.append(amount)
        if len(probed) == 1:
            raise ConnectionError
        return effects.get(indoubt.step_id())

    with pytest.raises(indoubt.InDoubt):
        price(Decimal("1.10"))

    assert price(Decimal("1.10")) == {"id": "p1"}
    assert len(effects) == 1
    assert repr(probed[-1]) == "Decimal('1.10')"


def test_a_probe_that_finds_nothing_leaves_the_case_with_a_person(client, home):
    probed = []

    @client.write("app.note")
    def note(text: str) -> None:
        raise TimeoutError

    note.probe(lambda: probed.append(indoubt.step_id()))
    with pytest.raises(indoubt.InDoubt) as doubt:
        note("Hi")
    until(lambda: len(probed) >= 2, "a second probe")

    assert home.case("in_doubt")["run"] == doubt.value.run.id
    assert home.step(doubt.value.run.id)["state"] == "in_doubt"


def test_an_async_probe_runs_on_the_loop_of_the_write(client):
    @client.write("app.note", wait=PATIENCE_SECONDS)
    async def note(text: str) -> dict:
        raise TimeoutError

    async def main():
        loop = asyncio.get_running_loop()

        @note.probe
        async def find() -> dict:
            return {"id": indoubt.step_id(), "is_same_loop": asyncio.get_running_loop() is loop}

        with pytest.raises(indoubt.InDoubt) as doubt:
            await note("Hi")
        assert await note("Hi") == {"id": doubt.value.run.step_id, "is_same_loop": True}

    asyncio.run(main())


def test_an_undo_gets_the_arguments_and_the_result_of_its_write(client, home):
    undone = []

    @client.write("queue.send")
    def send(text: str, topic: str | None = None) -> dict:
        return {"id": "m1"}

    @send.undo
    def retract(text: str, topic: str | None, result: dict) -> None:
        undone.append((text, topic, result))

    send = send.options(call_id="first")
    with pytest.raises(indoubt.Pending):
        send("Hi")
    home.approve()
    run = send.run("Hi").run
    ask_for_undo(home, run.step_id)
    assert undone == []
    home.approve()
    home.until_state(run.id, "compensated")

    assert undone == [("Hi", None, {"id": "m1"})]
    with pytest.raises(indoubt.Undone):
        send("Hi")


def test_serve_runs_the_write_that_a_contract_names_as_an_undo_even_after_a_restart(client, home):
    cancelled = []
    run = client.write("app.book")(lambda room: {"id": "b1"}).run("12").run
    client.write("app.cancel")(lambda booking: cancelled.append(booking))
    serving = threading.Thread(target=client.serve)
    serving.start()
    home.stop()
    home.start()

    ask_for_undo(home, run.step_id)
    home.until_state(run.id, "compensated")
    client.close()
    serving.join(PATIENCE_SECONDS)

    assert cancelled == ["b1"]
    assert not serving.is_alive()


def test_a_function_that_is_registered_late_is_polled_for(home):
    with Proxy(home.url) as proxy, indoubt.Client(proxy.url, home.token) as client:
        client.serve(background=True)
        note = client.write("app.note")(lambda text: None)
        note.undo(lambda: None)
        poll = until(lambda: [request for request in proxy.requests if b"app.note:undo" in request.body], "a poll")
    assert b'"is_first": true' in poll[0].body
