"""The extension's side: a database of its own, with a stopped clock and no worker."""

import json
import os
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psycopg
from psycopg import sql

from broker.rights import GUEST
from broker.state import DEAD, TRANSFER

# The launcher starts no worker in a template.
NAME = f"sbmsg_model_{os.getpid()}"

STAND_IN = Path(__file__).resolve().parent.parent / "modules" / "stand_in.so"

SETUP = f"""
CREATE FUNCTION set_clock(timestamptz) RETURNS void LANGUAGE c STRICT AS 'sbmsg', 'sbmsg_test_set_clock';
CREATE PROCEDURE worker_round() LANGUAGE c AS '{STAND_IN}';
CREATE EXTENSION sbmsg;
"""

# No view shows a topic's log, the history that waits to be trimmed, or where a stream stands.
KEPT_COLUMNS = """mailbox, sequence_number, enqueued_sequence_number, body, body_id, properties, subject, message_id,
    hop_count, enqueued_at, expires_at"""
KEPT = f"""(
SELECT path || CASE mailbox % 8 WHEN 1 THEN '{DEAD}' WHEN 2 THEN '{TRANSFER}' ELSE '' END AS entity,
       sequence_number, enqueued_sequence_number, coalesce(k.body, b.body) AS body,
       coalesce(k.properties, b.properties, '{{}}') AS properties, subject, message_id, hop_count,
       enqueued_at, expires_at
FROM (SELECT {KEPT_COLUMNS} FROM sb.finished_message UNION ALL SELECT {KEPT_COLUMNS} FROM sb.published_message) k
JOIN sb.stored_entity e ON e.id = mailbox / 8 LEFT JOIN sb.shared_body b ON b.id = body_id)"""
POSITIONS = """(
SELECT path AS entity, CASE WHEN copies_done IS NOT NULL THEN unfinished_number ELSE next_number END AS first_unread
FROM sb.log_position JOIN sb.stored_entity ON id * 8 = reader)"""
INTERNAL_VIEWS = {"kept": KEPT, "positions": POSITIONS}

TIME_COLUMNS = {"enqueued_at", "expires_at", "scheduled_at", "available_at", "locked_until", "created_at",
                "finished_at", "renew_lock", "renew_session"}
DURATION_COLUMNS = {"lock_duration", "retry_delay", "retry_delay_max", "default_ttl", "duplicate_window", "retain"}
BYTES_COLUMNS = {"get_session_state", "envelope"}


@contextmanager
def scratch_database():
    with psycopg.connect(autocommit=True) as admin:
        if not admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [GUEST]).rowcount:
            admin.execute(f"CREATE ROLE {GUEST}")
        admin.execute(f"CREATE DATABASE {NAME} IS_TEMPLATE true")
        connections = [Connection() for _ in range(3)]
        try:
            connections[0].execute(SETUP)
            yield connections
        finally:
            for connection in connections:
                connection.link.close()
            admin.execute(f"ALTER DATABASE {NAME} IS_TEMPLATE false")
            admin.execute(f"DROP DATABASE {NAME} (FORCE)")


def with_types(row):
    for column in TIME_COLUMNS.intersection(row):
        row[column] = row[column] and datetime.fromisoformat(row[column])
    for column in DURATION_COLUMNS.intersection(row):
        row[column] = row[column] and datetime.strptime(row[column], "%H:%M:%S") - datetime(1900, 1, 1)
    for column in BYTES_COLUMNS.intersection(row):
        row[column] = row[column] and bytes.fromhex(row[column].removeprefix("\\x"))
    return row


def literal(value):
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, list):
        return sql.quote("{%s}" % ",".join("NULL" if item is None else json.dumps(item) for item in value))
    return sql.quote(value).strip()


class Connection:
    def __init__(self):
        self.link = psycopg.connect(dbname=NAME, autocommit=True, prepare_threshold=None,
                                    options="-c statement_timeout=60s -c timezone=UTC -c jit=off")
        self.pid = self.link.info.backend_pid
        self.prepared = set()

    def execute(self, statement):
        return self.link.execute(statement)

    def set_clock(self, now):
        self.execute(f"SELECT set_clock('{now}')")

    def value(self, statement):
        return self.execute(statement).fetchone()[0]

    def rows(self, source):
        return self.parse(self.value(f"SELECT json_agg(r)::text FROM (SELECT * FROM {source}) r"))

    def view(self, name):
        """Planning a view would take longer than all the rest of a step."""
        if name not in self.prepared:
            source = INTERNAL_VIEWS.get(name, f"sb.{name}")
            self.execute(f"PREPARE view_{name} AS SELECT json_agg(v)::text FROM {source} v")
            self.prepared.add(name)
        return self.parse(self.value(f"EXECUTE view_{name}"))

    @staticmethod
    def parse(text):
        return json.loads(text or "[]", object_hook=with_types)
