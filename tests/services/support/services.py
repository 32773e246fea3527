"""Starts the real services, from the environment that runs the tests."""

import base64
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from .processes import free_port, run, serving
from .web import Client

CALDAV_LOGIN = base64.b64encode(b"ade:made-up-password").decode()
PRETIX_WRITE_TOKEN = "made-up-write-token"
PRETIX_READ_TOKEN = "made-up-read-token"


@contextmanager
def radicale(folder: Path) -> Iterator[Client]:
    port = free_port()
    (folder / "users").write_text("ade:made-up-password\n")
    (folder / "config").write_text(
        f"[server]\nhosts = 127.0.0.1:{port}\n"
        f"[auth]\ntype = htpasswd\nhtpasswd_filename = {folder / 'users'}\nhtpasswd_encryption = plain\n"
        f"[storage]\nfilesystem_folder = {folder / 'collections'}\n"
    )
    with serving([sys.executable, "-m", "radicale", "--config", folder / "config"], port, folder, {}):
        yield Client(port, {"Authorization": f"Basic {CALDAV_LOGIN}"})


@contextmanager
def synapse(folder: Path) -> Iterator[int]:
    port = free_port()
    plenty = {"per_second": 1000, "burst_count": 1000}
    config = {
        "server_name": "localhost",
        "report_stats": False,
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key_path": str(folder / "signing.key"),
        "macaroon_secret_key": "made-up-secret",
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_media_repo": False,
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "rc_message": plenty,
        "rc_registration": plenty,
        "rc_room_creation": plenty,
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    (folder / "signing.key").write_text(f"ed25519 a_test {'A' * 43}\n")
    with serving([sys.executable, "-m", "synapse.app.homeserver", "-c", folder / "config.yaml"], port, folder, {}):
        yield port


def matrix_user(port: int, name: str) -> Client:
    account = {"username": name, "password": "made-up-password", "auth": {"type": "m.login.dummy"}}
    token = Client(port).post("/_matrix/client/v3/register", account)["access_token"]
    return Client(port, {"Authorization": f"Bearer {token}"}, "/_matrix/client/v3")


def pretix_settings(folder: Path, port: int) -> dict[str, str]:
    return {
        "DJANGO_SETTINGS_MODULE": "pretix.settings",
        "PRETIX_CONFIG_FILE": str(folder / "none.cfg"),
        "PRETIX_PRETIX_DATADIR": str(folder),
        "PRETIX_PRETIX_URL": f"http://127.0.0.1:{port}",
    }


def migrated_pretix_database(folder: Path) -> Path:
    """The migration takes minutes, so its result is kept beside the installed packages."""
    kept = Path(sys.prefix) / f"pretix-{version('pretix')}.sqlite3"
    if not kept.exists():
        run([sys.executable, "-m", "pretix", "migrate"], pretix_settings(folder, free_port()), limit=1800)
        Path(shutil.copy(folder / "db.sqlite3", kept.with_suffix(".part"))).rename(kept)
    return kept


@contextmanager
def pretix(folder: Path) -> Iterator[Client]:
    shutil.copy(migrated_pretix_database(folder), folder / "db.sqlite3")
    port = free_port()
    script = Path(__file__).with_name("pretix_shop.py")
    command = [sys.executable, script, str(port), PRETIX_WRITE_TOKEN, PRETIX_READ_TOKEN]
    with serving(command, port, folder, pretix_settings(folder, port)):
        yield Client(port, {"Authorization": f"Token {PRETIX_WRITE_TOKEN}"}, "/api/v1/organizers/acme")
