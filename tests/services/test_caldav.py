import uuid

import pytest
import vobject
from support import services
from support.home import home_with, step
from support.web import Client, proxy_to

LUNCH = {"summary": "Lunch", "start": "2030-03-01T12:00:00+01:00", "end": "2030-03-01T13:00:00+01:00"}


@pytest.fixture(scope="module")
def radicale(tmp_path_factory):
    with services.radicale(tmp_path_factory.mktemp("radicale")) as client:
        yield client


@pytest.fixture
def calendar(radicale):
    calendar = Client(radicale.port, radicale.headers, f"/ade/{uuid.uuid4()}")
    assert calendar.send("MKCALENDAR", "/").status == 201
    return calendar


@pytest.fixture
def proxy(radicale):
    with proxy_to(radicale.port) as proxy:
        yield proxy


@pytest.fixture
def home(tmp_path, calendar, proxy):
    settings = {"CALDAV_URL": proxy.url + calendar.prefix, "CALDAV_LOGIN": services.CALDAV_LOGIN}
    with home_with(tmp_path, "caldav", settings) as home:
        yield home


def events(calendar):
    return vobject.readOne(calendar.send("GET", "/").body.decode()).contents.get("vevent", [])


def test_a_booking_and_its_undo_are_settled_after_lost_replies(home, proxy, calendar):
    text = "Soup, bread; café \\ tea\nEND:VEVENT\n" + "long " * 30 + "line"
    proxy.losses = ["reply", "reply"]
    booked = home.write(step("event.book", **LUNCH, description=text))
    [event] = events(calendar)
    assert (event.uid.value, event.summary.value, event.description.value) == (booked["id"], "Lunch", text)
    assert event.dtstart.value.isoformat() == "2030-03-01T11:00:00+00:00"
    home.assert_all_is_settled()

    home.undo(booked)
    assert events(calendar) == []
    assert len(proxy.writes) == 2
    home.assert_all_is_settled()


@pytest.mark.parametrize("losses", [[], ["reply"]])
def test_a_listed_event_is_cancelled_once(home, proxy, calendar, losses):
    def listed(day):
        span = {"from": f"{day}T00:00:00Z", "to": f"{day}T23:00:00Z"}
        return home.agent.post("/reads/event.list", {"params": span})["data"]

    home.write(step("event.book", **LUNCH))
    assert listed("2030-03-02") == []
    [event] = listed("2030-03-01")
    assert "SUMMARY:Lunch" in event["text"]
    home.write(step("event.book", **LUNCH | {"summary": "Call"}))
    assert len(listed("2030-03-01")) == 2
    proxy.losses = list(losses)
    assert home.write(step("event.cancel", id=event["id"]))["title"] == "Cancel the event Lunch"
    assert [left.summary.value for left in events(calendar)] == ["Call"]
    assert len(proxy.writes) == 3
    assert home.cases() == []


def test_a_booking_that_never_arrived_stays_in_doubt(home, proxy, calendar):
    proxy.losses = ["request"]
    home.write(step("event.book", **LUNCH), "in_doubt")
    assert events(calendar) == []


def test_an_undo_leaves_an_event_that_somebody_has_moved(home, calendar):
    booked = home.write(step("event.book", **LUNCH))
    path = f"/{booked['id']}.ics"
    moved = calendar.send("GET", path).body.replace(b"20300301", b"20300302")
    assert calendar.send("PUT", path, moved, "text/calendar").status == 204
    assert "changed_since" in home.cli("writes", "undo", booked["id"], "--dry-run", "--json")


def test_what_cannot_be_done_is_refused(home, calendar):
    assert "must end after" in home.refusal(step("event.book", **LUNCH | {"end": LUNCH["start"]}))
    assert "no event" in home.refusal(step("event.cancel", id="unknown"))
    assert "no slash" in home.refusal(step("event.cancel", id="other/event"))
    assert calendar.send("DELETE", "/").status == 200
    home.write(step("event.book", **LUNCH), "failed")
