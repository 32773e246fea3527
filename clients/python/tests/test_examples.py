"""The examples, run as programs with the vendors' real SDKs, behind a proxy that drops replies."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl

import boto3
import pytest
from moto.server import ThreadedMotoServer
from support.servers import Proxy, Server, drop_first_reply
from support.waiting import PATIENCE_SECONDS

EXAMPLES = Path(__file__).parent.parent / "examples"
AWS_KEYS = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}


class Stripe(Server):
    """Stripe's refunds, as far as the example uses them. Like Stripe, it replays the reply for a key that it knows."""

    def __init__(self):
        super().__init__()
        self.refunds = {}

    def answer(self, request):
        if request.method == "GET":
            return 200, {"object": "list", "url": "/v1/refunds", "has_more": False, "data": list(self.refunds.values())}
        form = dict(parse_qsl(request.body.decode()))
        refund = {
            "object": "refund",
            "id": f"re_{len(self.refunds) + 1}",
            "amount": int(form["amount"]),
            "metadata": {"indoubt_step": form["metadata[indoubt_step]"]},
        }
        return 200, self.refunds.setdefault(request.headers["Idempotency-Key"], refund)


@pytest.fixture(scope="module")
def moto_url():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def sqs_at(url):
    return boto3.client("sqs", endpoint_url=url, region_name="eu-west-1", **AWS_KEYS)


def count_messages(moto_url, queue):
    reply = sqs_at(moto_url).get_queue_attributes(QueueUrl=queue, AttributeNames=["ApproximateNumberOfMessages"])
    return int(reply["Attributes"]["ApproximateNumberOfMessages"])


def run_approved(home, environment, example, *arguments):
    process = subprocess.Popen(
        [sys.executable, EXAMPLES / example, *arguments],
        env=home.agent_environment() | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        home.approve()
        return process.communicate(timeout=PATIENCE_SECONDS)[0]
    finally:
        process.kill()


def test_boto3_as_it_comes_sends_twice_when_a_reply_is_dropped(moto_url):
    queue = sqs_at(moto_url).create_queue(QueueName="bare")["QueueUrl"]
    with Proxy(moto_url, drop_first_reply(lambda request: True)) as proxy:
        sqs_at(proxy.url).send_message(QueueUrl=queue, MessageBody="Hi")
    assert count_messages(moto_url, queue) == 2


def test_the_boto3_example_sends_once_when_a_reply_is_dropped(home, moto_url):
    queue = sqs_at(moto_url).create_queue(QueueName="guarded")["QueueUrl"]
    with Proxy(moto_url, drop_first_reply(lambda request: True)) as proxy:
        environment = {name.upper(): value for name, value in AWS_KEYS.items()}
        environment |= {"AWS_ENDPOINT_URL": proxy.url, "AWS_DEFAULT_REGION": "eu-west-1", "QUEUE_URL": queue}
        output = run_approved(home, environment, "sqs_send.py", "Hi")
    assert output.startswith("InDoubt")
    assert count_messages(moto_url, queue) == 1


def run_refund(home, alter):
    with Stripe() as stripe, Proxy(stripe.url, alter) as proxy:
        environment = {"STRIPE_API_KEY": "sk_test_1", "STRIPE_API_BASE": proxy.url}
        output = run_approved(home, environment, "stripe_refund.py", "ch_1", "1250")
    [(key, refund)] = stripe.refunds.items()
    assert (refund["amount"], refund["metadata"]["indoubt_step"]) == (1250, key)
    assert output.splitlines()[-1] == "{'id': 're_1'}"
    return [request.method for request in proxy.requests]


def test_the_stripe_example_refunds_once_when_a_reply_is_dropped(home):
    assert run_refund(home, drop_first_reply(lambda request: True)) == ["POST", "POST"]


def test_the_stripe_example_finds_its_refund_when_every_reply_is_dropped(home):
    methods = run_refund(home, lambda request, reply: None if request.method == "POST" else reply)
    assert methods[:4] == ["POST", "POST", "POST", "GET"]
