"""Sends a message to an SQS queue with boto3, at most once.

boto3 sends a request again when its reply is lost. A standard queue then holds two messages, from one call of the
function, where indoubt cannot see it. So this client has its retries turned off, and a lost reply becomes a doubt.

Usage: QUEUE_URL=... python sqs_send.py TEXT
"""

import os
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import EndpointConnectionError

import indoubt

client = indoubt.Client()
sqs = boto3.client("sqs", config=Config(retries={"total_max_attempts": 1}))


# Without retries, a failure to connect proves that no request has left.
@client.write("queue.send", wait=600, not_applied=(EndpointConnectionError, sqs.exceptions.QueueDoesNotExist))
def send(text: str) -> dict[str, str]:
    """Puts a message on the queue."""
    # The step's id lets a person, or the consumer, tell which write a message came from.
    attributes = {"indoubt_step": {"DataType": "String", "StringValue": indoubt.step_id()}}
    reply = sqs.send_message(QueueUrl=os.environ["QUEUE_URL"], MessageBody=text, MessageAttributes=attributes)
    return {"id": reply["MessageId"]}


if __name__ == "__main__":
    try:
        print(send(sys.argv[1]))
    except indoubt.NotDone as error:
        sys.exit(f"{type(error).__name__}: {error.message}")
