"""A guarded function, sync and async, from its call to its result."""

import asyncio
import inspect
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from support.waiting import PATIENCE_SECONDS, until

import indoubt


@pytest.fixture(params=["sync", "async"])
def guard(request, client):
    """Guards a function as it is, or as an `async def`."""

    def guard(action, function, **options):
        if request.param == "sync":
            return client.write(action, **options)(function)

        async def async_function(**arguments):
            await asyncio.sleep(0)
            return function(**arguments)

        async_function.__signature__ = inspect.signature(function)
        return client.write(action, **options)(async_function)

    return guard


def finish(result):
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def recorder(effects, error=None):
    def send(text: str) -> dict:
        effects.append(text)
        if error is not None:
            raise error
        return {"step": indoubt.step_id()}

    return send


def test_a_write_is_pending_then_runs_once_and_is_then_replayed(guard, home):
    effects = []
    send = guard("queue.send", recorder(effects))

    with pytest.raises(indoubt.Pending, match="Not done yet") as pending:
        finish(send(text="Hi"))
    assert effects == []
    home.approve()
    first = finish(send.run("Hi"))
    again = finish(send.run("Hi"))

    assert effects == ["Hi"]
    assert first.result == again.result == {"step": pending.value.run.step_id}
    assert (first.is_replayed, again.is_replayed, again.is_repeat) == (False, True, True)


def test_a_waiting_call_runs_with_the_edited_parameters(guard, home):
    paid = []

    def pay(amount: Decimal, note: str | None = None) -> Decimal:
        paid.append(amount)
        return amount

    pay = guard("queue.pay", pay, wait=PATIENCE_SECONDS)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lambda: finish(pay.run(Decimal("10.10"))))
        home.edit_and_approve("amount=7.50")
        outcome = waiting.result()

    assert repr(paid) == "[Decimal('7.50')]"
    assert outcome.is_edited
    assert '"params": {"amount": 7.50}' in outcome.for_model()
    assert repr(finish(pay(Decimal("10.10")))) == "Decimal('7.50')"


@pytest.mark.parametrize("error", [indoubt.NotApplied("no such queue"), KeyError("no such queue")])
def test_a_declared_exception_is_a_failure(guard, error):
    send = guard("app.note", recorder([], error), not_applied=LookupError)
    with pytest.raises(indoubt.Failed, match="no such queue") as failed:
        finish(send("Hi"))
    assert failed.value.__cause__ is error
    assert failed.value.run.step_state == "failed"


def test_any_other_exception_is_a_doubt_and_the_function_is_not_run_again(guard):
    effects = []
    send = guard("app.note", recorder(effects, TimeoutError("no reply")))
    with pytest.raises(indoubt.InDoubt) as doubt:
        finish(send("Hi"))
    assert isinstance(doubt.value.__cause__, TimeoutError)
    with pytest.raises(indoubt.InDoubt):
        finish(send("Hi"))
    assert effects == ["Hi"]


def test_a_rejected_write_never_runs(client, home):
    effects = []
    send = client.write("queue.send")(recorder(effects))
    with pytest.raises(indoubt.Pending) as pending:
        send("Hi")
    assert client.wait_for_any([pending.value.run.id], timeout=0.1) is None
    home.reject()
    assert client.wait_for_any([pending.value.run.id]).state == "rejected"
    with pytest.raises(indoubt.Rejected):
        send("Hi")
    assert effects == []


def test_a_write_in_doubt_runs_again_when_a_person_chooses_retry(client, home):
    steps = []

    @client.write("app.note", wait=PATIENCE_SECONDS)
    def note(text: str) -> int:
        steps.append(indoubt.step_id())
        if len(steps) == 1:
            raise TimeoutError
        return len(steps)

    with pytest.raises(indoubt.InDoubt):
        note("Hi")
    home.decide(home.case("in_doubt"), "retry")

    assert note("Hi") == 2
    assert steps[0] == steps[1]


def test_declared_parameters_keep_their_types_and_digits(client):
    seen = []

    @client.write("app.price")
    def price(amount: Decimal, at: datetime | None = None, tags: dict[str, Decimal] | None = None) -> None:
        seen.append((str(amount), at, repr(tags)))

    at = datetime.now(UTC).replace(microsecond=0)
    price(Decimal("1234567890123456.10"), at, {"tax": Decimal("0.200")})
    price(Decimal("5"))

    assert seen == [("1234567890123456.10", at, "{'tax': Decimal('0.200')}"), ("5", None, "None")]


def test_a_call_id_names_one_call(client):
    effects = []
    note = client.write("app.note")(recorder(effects))
    first = note.options(call_id="заказ 1 " * 50)

    first("Hi")
    resumed = first.run("Hi")
    other = note.options(call_id="another").run("Hi")
    with pytest.raises(indoubt.CallChanged, match="may have taken effect"):
        first("Something else")

    assert effects == ["Hi"]
    assert (resumed.is_replayed, resumed.is_repeat) == (True, False)
    assert (other.is_replayed, other.is_repeat) == (True, True)


def test_a_repeat_on_purpose_needs_a_person_and_another_user_does_not(client, home):
    effects = []
    note = client.write("app.note")(recorder(effects))
    note("Hi")
    for_ada = note.options(on_behalf_of="ada", goal="Greet her").run("Hi")
    second = note.options(repeat=True, call_id="second")
    with pytest.raises(indoubt.Pending):
        second("Hi")
    home.approve()
    second("Hi")

    assert effects == ["Hi", "Hi", "Hi"]
    assert (for_ada.run.body["on_behalf_of"], for_ada.run.body["goal"]) == ("ada", "Greet her")


def test_one_of_many_racing_callers_runs_the_function(client, home):
    effects = []
    send = client.write("queue.send", wait=PATIENCE_SECONDS)(recorder(effects))
    with ThreadPoolExecutor(8) as pool:
        racers = [pool.submit(send.run, "Hi") for _ in range(8)]
        home.approve()
        outcomes = [racer.result() for racer in racers]
    assert effects == ["Hi"]
    assert [outcome.is_replayed for outcome in outcomes].count(False) == 1


def test_a_paused_write_is_pending_and_goes_after_the_pause(client, home):
    effects = []
    note = client.write("app.note")(recorder(effects))
    home.run("pause", "system", "app", "--reason", "an outage")
    with pytest.raises(indoubt.Pending):
        note("Hi")
    assert effects == []
    home.run("resume", "system", "app")
    note.options(wait=PATIENCE_SECONDS)("Hi")
    assert effects == ["Hi"]


def test_a_write_without_a_grant_is_refused(home):
    effects = []
    with indoubt.Client(home.url, home.add_agent("narrow", "app.*")) as client:
        send = client.write("queue.send")(recorder(effects))
        with pytest.raises(indoubt.Refused) as refused:
            send("Hi")
    assert (refused.value.status, effects) == (403, [])


def test_a_keyboard_interrupt_passes_through_and_leaves_a_doubt(client, home):
    note = client.write("app.note")(recorder([], KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        note("Hi")
    assert "KeyboardInterrupt" in home.step(home.case("in_doubt")["run"])["note"]


def test_a_cancellation_inside_the_function_leaves_a_doubt(client, home):
    @client.write("app.note")
    async def note(text: str) -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(PATIENCE_SECONDS)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(note("Hi"))
    assert "CancelledError" in home.step(home.case("in_doubt")["run"])["note"]


def test_a_cancelled_wait_leaves_the_permit_for_the_next_call(client, home):
    effects = []

    @client.write("queue.send", wait=math.inf)
    async def send(text: str) -> None:
        effects.append(text)

    async def cancel_while_held():
        waiting = asyncio.create_task(send("Hi"))
        await asyncio.to_thread(home.case, "confirmation")
        waiting.cancel()
        await asyncio.wait([waiting])

    threads_before = set(threading.enumerate())
    asyncio.run(cancel_while_held())
    home.approve()
    until(lambda: set(threading.enumerate()) <= threads_before, "the abandoned wait to end")

    assert effects == []
    assert not asyncio.run(send.run("Hi")).is_replayed
    assert effects == ["Hi"]
