import uuid

import pytest
from support import services
from support.home import home_with, step
from support.processes import until
from support.web import proxy_to


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with services.pretix(tmp_path_factory.mktemp("pretix")) as client:
        yield client


@pytest.fixture
def proxy(shop):
    with proxy_to(shop.port) as proxy:
        yield proxy


@pytest.fixture
def home(tmp_path, shop, proxy):
    settings = {
        "PRETIX_URL": proxy.url + shop.prefix,
        "PRETIX_WRITE_TOKEN": services.PRETIX_WRITE_TOKEN,
        "PRETIX_READ_TOKEN": services.PRETIX_READ_TOKEN,
    }
    with home_with(tmp_path, "pretix", settings) as home:
        yield home


@pytest.fixture
def card(shop):
    return shop.post("/giftcards/", {"secret": uuid.uuid4().hex, "value": "0.00", "currency": "EUR"})["id"]


@pytest.fixture
def order(shop, card):
    """An order of 40 euros, paid by gift card: the one way to pay that pretix refunds without a provider."""
    [ticket] = shop.get("/events/gala/items/")["results"]
    code = shop.post(f"/giftcards/{card}/transact/", {"value": "40.00"})["secret"]
    order = {"status": "n", "locale": "en", "positions": [{"item": ticket["id"]}], "use_gift_cards": [code]}
    return shop.post("/events/gala/orders/", order)["code"]


def refund(order, amount, cancel_order=False):
    return step("payment.refund", event="gala", order=order, payment=1, amount=amount, cancel_order=cancel_order)


def balance(shop, card):
    return shop.get(f"/giftcards/{card}/")["value"]


def transactions(shop, card):
    return [transaction["value"] for transaction in shop.get(f"/giftcards/{card}/transactions/")["results"]]


def test_the_probe_settles_a_refund(home, proxy, shop, order, card):
    proxy.losses = ["reply"]
    home.write(refund(order, 12.5))
    shown = home.agent.post("/reads/order.get", {"params": {"event": "gala", "order": order}})["data"]
    assert (shown["status"], shown["refunds"]) == ("n", [{"payment": 1, "state": "done", "amount": "12.50"}])
    assert balance(shop, card) == "12.50"
    assert len(proxy.writes) == 1
    home.assert_all_is_settled()


def test_a_refund_takes_no_more_than_was_paid_and_can_cancel_the_order(home, shop, order, card):
    home.write(refund(order, 40.01), "failed")
    home.write(refund(order, 40, cancel_order=True))
    assert shop.get(f"/events/gala/orders/{order}/")["status"] == "c"
    assert balance(shop, card) == "40.00"
    home.assert_all_is_settled()


def test_a_refund_that_a_person_sends_again_is_made_once(home, proxy, shop, order, card):
    proxy.losses = ["reply"]
    proxy.unreadable = "/orders/"
    run = home.submit(refund(order, 10))
    home.until_run(run, "needs_human")
    home.decide(home.cases()[0], "retry")
    until(lambda: len(proxy.writes) == 2, lambda: "the second attempt")
    proxy.unreadable = None
    assert home.until_run(run)["state"] == "succeeded"
    assert balance(shop, card) == "10.00"


def test_an_error_of_the_payment_provider_is_left_to_a_person(home, shop, order, card):
    shop.offer(f"/giftcards/{card}/", {"expires": "2020-01-01T00:00:00Z"}, "PATCH").json()
    home.write(refund(order, 10), "in_doubt")
    assert [it["state"] for it in shop.get(f"/events/gala/orders/{order}/")["refunds"]] == ["failed"]


@pytest.mark.parametrize("losses", [[], ["reply", "reply"]])
def test_a_gift_card_is_issued_once_and_voided_once(home, proxy, shop, losses):
    code = uuid.uuid4().hex
    proxy.losses = list(losses)
    issued = home.write(step("giftcard.issue", code=code, amount=25.5, currency="EUR"))
    [card] = shop.get(f"/giftcards/?secret={code}")["results"]
    assert (card["id"], card["value"]) == (issued["result"]["id"], "25.50")
    assert code not in home.cli("writes", "show", issued["id"])
    home.assert_all_is_settled()

    home.undo(issued)
    assert transactions(shop, card["id"]) == ["25.50", "-25.50"]
    assert len(proxy.writes) == 2
    home.assert_all_is_settled()


def test_the_probe_finds_a_void_on_a_later_page(home, proxy, shop, card):
    for _ in range(50):
        shop.post(f"/giftcards/{card}/transact/", {"value": "1.00"})
    assert "holds 50 EUR" in home.refusal(step("giftcard.void", card=card, amount=20))
    proxy.losses = ["reply"]
    home.write(step("giftcard.void", card=card, amount=50))
    assert balance(shop, card) == "0.00"
    assert len(proxy.writes) == 1
    home.assert_all_is_settled()


def test_a_code_that_is_taken_or_malformed_issues_nothing(home, shop, card):
    taken = shop.get(f"/giftcards/{card}/")["secret"]
    assert "this code already" in home.refusal(step("giftcard.issue", code=taken, amount=5, currency="EUR"))
    home.write(step("giftcard.issue", code="a code with spaces", amount=5, currency="EUR"), "failed")
