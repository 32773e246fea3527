import uuid

import pytest
from support import services
from support.home import home_with, step
from support.web import proxy_to


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    with services.synapse(tmp_path_factory.mktemp("synapse")) as port:
        yield services.matrix_user(port, "bot")


@pytest.fixture
def room(bot):
    return bot.post("/createRoom", {})["room_id"]


@pytest.fixture
def proxy(bot):
    with proxy_to(bot.port) as proxy:
        yield proxy


@pytest.fixture
def home(tmp_path, bot, proxy):
    settings = {"MATRIX_URL": proxy.url, "MATRIX_TOKEN": bot.headers["Authorization"].removeprefix("Bearer ")}
    with home_with(tmp_path, "matrix", settings) as home:
        yield home


def events(bot, room, kind):
    return [event for event in bot.get(f"/rooms/{room}/messages?dir=b&limit=500")["chunk"] if event["type"] == kind]


def say(bot, room, text):
    path = f"/rooms/{room}/send/m.room.message/{uuid.uuid4()}"
    return bot.offer(path, {"msgtype": "m.text", "body": text}, "PUT").json()["event_id"]


def test_the_probe_settles_a_message(home, proxy, bot, room):
    say(bot, room, "Hello")
    proxy.losses = ["reply"]
    sent = home.write(step("message.send", room=room, text="Hello"))
    message, _earlier = events(bot, room, "m.room.message")
    assert message["event_id"] == sent["result"]["event_id"]
    assert message["content"] == {"msgtype": "m.text", "body": "Hello", "m.mentions": {}}
    assert len(proxy.writes) == 1
    home.assert_all_is_settled()


def test_the_probe_finds_a_message_on_a_later_page(home, bot, room):
    home.write(step("message.send", room=room, text="Hello"))
    for number in range(101):
        say(bot, room, str(number))
    home.assert_all_is_settled()


@pytest.mark.parametrize("loss", ["request", "reply"])
def test_a_message_that_no_probe_finds_is_resent_and_shows_once(home, proxy, bot, room, loss):
    proxy.losses = [loss]
    proxy.unreadable = "/messages"
    sent = home.write(step("message.send", room=room, text="Hello"))
    assert sent["attempts"] == 2
    assert [message["event_id"] for message in events(bot, room, "m.room.message")] == [sent["result"]["event_id"]]


def test_the_probe_settles_a_redaction(home, proxy, bot, room):
    event = say(bot, room, "Wrong room")
    proxy.losses = ["reply"]
    redacted = home.write(step("message.redact", room=room, event=event, reason="A mistake"))
    [redaction] = events(bot, room, "m.room.redaction")
    assert (redaction["event_id"], redaction["content"]["reason"]) == (redacted["result"]["event_id"], "A mistake")
    assert bot.get(f"/rooms/{room}/event/{event}")["content"] == {}
    assert len(proxy.writes) == 1
    home.assert_all_is_settled()


@pytest.mark.parametrize("losses", [[], ["reply"]])
def test_a_saga_that_fails_redacts_its_message(home, proxy, bot, room, losses):
    left = bot.post("/createRoom", {})["room_id"]
    bot.post(f"/rooms/{left}/leave", {})
    proxy.losses = list(losses)
    steps = [step("message.send", room=to, text="Hello") for to in (room, left)]
    run = home.until_run(home.submit(*steps))
    assert (run["state"], [it["state"] for it in run["steps"][:2]]) == ("partial", ["compensated", "failed"])
    assert [message["content"] for message in events(bot, room, "m.room.message")] == [{}]
    assert len(events(bot, room, "m.room.redaction")) == 1


def test_only_a_message_that_stands_can_be_redacted(home, bot, room):
    [setting] = events(bot, room, "m.room.join_rules")
    for event in ("$unknown", setting["event_id"]):
        assert "no message" in home.refusal(step("message.redact", room=room, event=event))
    event = say(bot, room, "Wrong room")
    bot.post(f"/rooms/{room}/redact/{event}", {})
    assert "redacted already" in home.refusal(step("message.redact", room=room, event=event))
