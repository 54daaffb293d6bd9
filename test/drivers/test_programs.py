"""Runs the programs of docs/drivers.md, and those that check the calls of drivers in other languages."""

import subprocess
import sys

import pytest

from conftest import Connection

JAVA = ["java", "-XX:TieredStopAtLevel=1", "-cp", "built/java:built/java/*"]

PAGE = {
    "python-psycopg": [sys.executable, "built/page/with_psycopg.py"],
    "python-sqlalchemy": [sys.executable, "built/page/with_sqlalchemy.py"],
    "python-django": [sys.executable, "built/page/with_django.py"],
    "node": ["node", "node/orders.js"],
    "java": [*JAVA, "Orders"],
    "golang": ["built/golang/orders"],
}
CALLS = {"node": ["node", "node/calls.js"], "java": [*JAVA, "Calls"], "golang": ["built/golang/calls"]}

for_each_program = pytest.mark.parametrize("command", PAGE.values(), ids=list(PAGE))


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)


def counts(admin: Connection) -> tuple[int, ...] | None:
    """Orders, shipments that match one, and messages."""
    return admin.execute(
        """SELECT (SELECT count(*) FROM orders WHERE item = 'tea'),
                  (SELECT count(*) FROM shipments s JOIN orders o ON (o.id, o.item) = (s.order_id, s.item)),
                  (SELECT count(*) FROM sb.messages)"""
    ).fetchone()


@for_each_program
def test_order_is_shipped(admin: Connection, command: list[str]) -> None:
    result = run(command)
    assert result.returncode == 0, result.stdout
    assert counts(admin) == (1, 1, 0)


@for_each_program
def test_failed_send_leaves_no_order(admin: Connection, command: list[str]) -> None:
    admin.execute("SELECT sb.revoke('send', 'app', 'orders')")
    assert "permission denied" in run(command).stdout
    assert counts(admin) == (0, 0, 0)


@for_each_program
def test_failed_shipment_returns_the_message(admin: Connection, command: list[str]) -> None:
    admin.execute("ALTER TABLE shipments ADD CONSTRAINT out_of_stock CHECK (false)")
    assert "out_of_stock" in run(command).stdout
    assert counts(admin) == (1, 0, 1)
    assert admin.execute("SELECT delivery_count FROM sb.receive('orders', wait => '30 s')").fetchall() == [(2,)]


@pytest.mark.parametrize("command", CALLS.values(), ids=list(CALLS))
def test_calls(command: list[str]) -> None:
    result = run(command)
    assert result.returncode == 0, result.stdout
