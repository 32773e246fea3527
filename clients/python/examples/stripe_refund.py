"""Refunds a charge with Stripe's SDK, once.

The SDK's retries can stay on, because the step's id goes with each of them as the idempotency key. If they all go
unanswered, the probe looks for the refund by the same id.

Usage: STRIPE_API_KEY=... python stripe_refund.py CHARGE CENTS
"""

import os
import sys

import stripe

import indoubt

client = indoubt.Client()
payments = stripe.StripeClient(
    os.environ["STRIPE_API_KEY"],
    base_addresses={"api": os.environ.get("STRIPE_API_BASE", "https://api.stripe.com")},
    max_network_retries=2,
)


@client.write("stripe.refund", wait=600, not_applied=stripe.InvalidRequestError)
def refund(charge: str, cents: int) -> dict[str, str]:
    """Refunds a part of a charge."""
    step = indoubt.step_id()
    created = payments.v1.refunds.create(
        {"charge": charge, "amount": cents, "metadata": {"indoubt_step": step}}, {"idempotency_key": step}
    )
    return {"id": created.id}


@refund.probe
def find_refund(charge: str) -> list[dict[str, str]]:
    found = []
    for listed in payments.v1.refunds.list({"charge": charge}).auto_paging_iter():
        metadata = listed.to_dict().get("metadata") or {}
        if metadata.get("indoubt_step") == indoubt.step_id():
            found.append({"id": listed.id})
    return found


if __name__ == "__main__":
    charge, cents = sys.argv[1], int(sys.argv[2])
    try:
        try:
            print(refund(charge, cents))
        except indoubt.InDoubt:
            # The same call again refunds nothing. It waits until the probe or a person has settled the doubt.
            print(refund(charge, cents))
    except indoubt.NotDone as error:
        sys.exit(f"{type(error).__name__}: {error.message}")
