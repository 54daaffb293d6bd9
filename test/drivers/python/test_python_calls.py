"""The values that Python programs ordinarily pass, and the casts that docs/drivers.md gives for the rest."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID, uuid4

import django
import django.db
import psycopg
import psycopg.types.json
import psycopg2
import psycopg2.extras
import pytest
import sqlalchemy
from sqlalchemy import func, select, text

Query = Callable[..., list[tuple[Any, ...]]]


def query_of(cursor: Any) -> Query:
    def query(sql: str, *values: object) -> list[tuple[Any, ...]]:
        cursor.execute(sql, values)
        return list(cursor.fetchall())

    return query


@pytest.fixture(params=["psycopg", "psycopg2", "django"])
def driver(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def query(driver: str) -> Iterator[Query]:
    """Runs a statement with autocommit.  Django uses psycopg 3, but binds in the client."""
    conn: Any
    if driver == "django":
        django.setup()
        conn = django.db.connection
    else:
        conn = psycopg.connect() if driver == "psycopg" else psycopg2.connect()
        conn.autocommit = True
    with closing(conn):
        yield query_of(conn.cursor())


def test_ids(query: Query, driver: str) -> None:
    key: UUID | str = uuid4()
    if driver == "psycopg2":
        with pytest.raises(psycopg2.ProgrammingError, match="can't adapt type 'UUID'"):
            query("SELECT sb.send('orders', 'm', %s)", key)
        key = str(key)
    query("SELECT sb.send('orders', %s, %s, correlation_id => %s, session_id => %s)", "m", key, "c", 7)
    query("SELECT sb.send_batch('orders', %s, %s, session_id => %s)", ["n"], [key], key)
    assert query("SELECT message_id, correlation_id FROM sb.peek(%s, session_id => %s)", "orders", 7) == [
        (str(key), "c")
    ]
    assert query("SELECT message_id, body FROM sb.peek('orders', session_id => %s)", key) == [(str(key), "n")]


def test_numbers(query: Query) -> None:
    query("SELECT sb.send_batch('orders', %s, %s, correlation_id => %s)", ["a", "b"], [1, 2**40], None)
    assert query("SELECT message_id FROM sb.peek('orders', %s, max_bytes => %s)", 2, 10**6) == [("1",), (str(2**40),)]
    [(number,)] = query("SELECT sb.defer(lock_token) FROM sb.receive('orders')")
    assert query("SELECT body FROM sb.receive_deferred('orders', %s)", [number]) == [("a",)]


def test_times(query: Query) -> None:
    due = datetime(2100, 1, 2, tzinfo=timezone.utc)
    for time in due, due.isoformat():
        query("SELECT sb.send('orders', 'm', %s, scheduled_at => %s, ttl => %s)", 1, time, timedelta(hours=1))
    assert query("SELECT scheduled_at FROM sb.peek('orders')") == [(due,), (due,)]
    assert query("SELECT * FROM sb.receive('orders', wait => %s * interval '1 s')", 0.01) == []
    assert query("CALL sb.wait(%s, %s)", ["orders"], timedelta(0)) == [([],)]


def test_json_and_bytes(query: Query, driver: str) -> None:
    wrap = psycopg2.extras.Json if driver == "psycopg2" else psycopg.types.json.Json
    query("SELECT sb.send('orders', %s, properties => %s)", b"\x00\xff", wrap({"n": 1}))
    [(body, properties)] = query("SELECT body_bytes, properties::json FROM sb.peek('orders')")
    assert (bytes(body), properties) == (b"\x00\xff", {"n": 1})


def test_tokens_as_they_are_received(query: Query, driver: str) -> None:
    query("SELECT sb.send_batch('orders', %s)", ["a", "b", "c"])
    first, *rest = [token for (token,) in query("SELECT lock_token FROM sb.receive('orders', 3)")]
    query("SELECT sb.abandon(%s, delay => %s, error => %s)", first, timedelta(0), "again")
    if driver == "psycopg2":
        with pytest.raises(psycopg2.errors.UndefinedFunction):
            query("SELECT sb.complete_batch(%s)", rest)
        query("SELECT sb.complete_batch(%s::uuid[])", rest)
    else:
        query("SELECT sb.complete_batch(%s)", rest)
    assert query("SELECT body, last_error FROM sb.peek('orders')") == [("a", "again")]


@pytest.mark.parametrize(
    "sql, value",
    [("SELECT sb.receive('orders', wait => %s)", 5), ("SELECT sb.receive('orders', %s)", Decimal("1.0"))],
)
def test_refused(query: Query, sql: str, value: object) -> None:
    with pytest.raises(Exception, match=r"function sb\.receive\(.*\) does not exist"):
        query(sql, value)


def test_psycopg2_with_register_uuid(monkeypatch: pytest.MonkeyPatch) -> None:
    key = uuid4()
    with closing(psycopg2.connect()) as conn:
        # Of its two effects, this one is global.
        monkeypatch.setitem(psycopg2.extensions.adapters, (UUID, psycopg2.extensions.ISQLQuote), None)
        psycopg2.extras.register_uuid(conn_or_curs=conn)
        query = query_of(conn.cursor())
        query("SELECT sb.send('orders', 'm', %s)", key)
        [(token, message_id)] = query("SELECT lock_token, message_id FROM sb.receive('orders')")
        assert message_id == str(key)
        assert query("SELECT sb.complete_batch(%s)", [token]) == [([],)]


def test_sqlalchemy_which_casts_every_parameter() -> None:
    engine = sqlalchemy.create_engine("postgresql+psycopg://", poolclass=sqlalchemy.NullPool)
    with engine.begin() as conn:
        conn.execute(select(func.sb.send("orders", "m", 1, uuid4())))
        messages = func.sb.receive("orders", 10, "1 s").table_valued("lock_token", "message_id")
        [(token, message_id)] = conn.execute(select(messages))
        assert message_id == "1"
        conn.execute(select(func.sb.renew_lock(token, "1 min")))
        with pytest.raises(sqlalchemy.exc.ProgrammingError, match="does not exist"), conn.begin_nested():
            conn.execute(select(func.sb.complete(str(token))))
        conn.execute(text("SELECT sb.complete(CAST(:token AS uuid))"), {"token": str(token)})
        assert conn.execute(text("SELECT * FROM sb.peek('orders')")).all() == []
