"""Gives an empty pretix an organizer, an event and two tokens, and serves it: PORT WRITE_TOKEN READ_TOKEN."""

import sys
from datetime import timedelta
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.utils.timezone import now
from django_scopes import scopes_disabled


def fill(write_token: str, read_token: str) -> None:
    # The models can be imported only once Django has started.
    from pretix.base.models import Organizer

    organizer = Organizer.objects.create(name="Acme", slug="acme")
    event = organizer.events.create(name="Gala", slug="gala", currency="EUR", date_from=now() + timedelta(days=30))
    ticket = event.items.create(name="Ticket", default_price=40)
    event.quotas.create(name="Seats", size=None).items.add(ticket)
    writers = organizer.teams.create(
        name="Writers",
        all_events=True,
        limit_event_permissions={"event.orders:read": True, "event.orders:write": True},
        limit_organizer_permissions={"organizer.giftcards:read": True, "organizer.giftcards:write": True},
    )
    writers.tokens.create(name="write", token=write_token)
    readers = organizer.teams.create(
        name="Readers",
        all_events=True,
        limit_event_permissions={"event.orders:read": True},
        limit_organizer_permissions={"organizer.giftcards:read": True},
    )
    readers.tokens.create(name="read", token=read_token)


if __name__ == "__main__":
    port, write_token, read_token = sys.argv[1:]
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
    application = get_wsgi_application()
    with scopes_disabled():
        fill(write_token, read_token)
    make_server("127.0.0.1", int(port), application).serve_forever()
