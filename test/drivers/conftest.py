"""Gives each test the page's schema, and a role that reaches it over TCP with only Send and Listen."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]


@pytest.fixture(scope="session")
def admin() -> Iterator[Connection]:
    """A superuser's connection.  Those that are made after it are the application's."""
    password = secrets.token_hex()
    with psycopg.connect(autocommit=True) as conn:
        conn.execute(f"CREATE EXTENSION sbmsg; CREATE ROLE app LOGIN PASSWORD '{password}'")
        os.environ.update(
            PGHOST="127.0.0.1",
            PGUSER="app",
            PGPASSWORD=password,
            JDBC_URL=f"jdbc:postgresql://127.0.0.1:{conn.info.port}/{conn.info.dbname}?user=app&password={password}",
        )
        yield conn


@pytest.fixture(autouse=True)
def schema(admin: Connection) -> Iterator[None]:
    admin.execute((Path(__file__).parent / "built" / "page" / "schema.sql").read_text())
    admin.execute("GRANT INSERT ON orders, shipments TO app; SELECT sb.grant('send, listen', 'app', 'orders')")
    yield
    admin.execute("DROP TABLE orders, shipments; SELECT sb.drop_entity('orders')")
