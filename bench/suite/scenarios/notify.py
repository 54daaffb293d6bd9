"""From a sender's COMMIT to the worker's notification, while the worker has other things to mind."""

import argparse
import random
import select
import time
from collections.abc import Callable
from statistics import median

import psycopg

from ..report import Report, Target
from ..rounds import progress, sized
from ..server import Database, Failure, administer, expect, settle, wait_until
from .latency import MESSAGES_A_SECOND, PATIENCE, call, result_of

UNIT = "Microseconds from commit to notification"
SETUP = "queue/sbmsg/setup.sql"
LOAD_BATCH = 10_000
LONG_TASK_ROUNDS = 3


class Listener:
    """A sender, and a listener that has received all there was.  No commit waits for the disk."""

    def __init__(self, options: argparse.Namespace, database: Database) -> None:
        self.messages = 10 if options.smoke else MESSAGES_A_SECOND * options.duration
        self.sender, self.listener = (database.connect().pgconn for _ in range(2))
        for connection in (self.sender, self.listener):
            connection.nonblocking = 0
            call(connection, b"SET synchronous_commit = off")
        call(self.listener, b"SELECT sb.listen('bench')")
        self.random = random.Random(1)
        self.notify()

    def notify(self) -> float:
        """Returns the microseconds taken."""
        call(self.sender, b"BEGIN")
        call(self.sender, b"SELECT sb.send('bench', 'm')")
        time.sleep(self.random.uniform(0.001, 0.003))
        self.listener.consume_input()
        while self.listener.notifies() is not None:
            pass

        start = time.perf_counter()
        self.sender.send_query(b"COMMIT")
        while self.listener.notifies() is None:
            if not select.select([self.listener.socket], [], [], PATIENCE)[0]:
                raise Failure("no notification came")
            self.listener.consume_input()
        elapsed = time.perf_counter() - start

        result_of(self.sender)
        received = call(self.listener, b"SELECT count(*) FROM sb.receive('bench', 2, mode => 'receive_and_delete')")
        expect("messages received", received, [b"1"])
        return elapsed * 1e6

    def round(self) -> list[float]:
        return [self.notify() for _ in range(self.messages)]

    def medians(self, rounds: int) -> list[float]:
        return [median(self.round()) for _ in range(rounds)]

    def while_true(self, condition: Callable[[], bool]) -> list[float]:
        times = self.round()
        while condition():
            times += self.round()
        return times


def worker_is_busy(database: Database) -> bool:
    return database.value("SELECT count(*) > 0 FROM pg_stat_activity "
                          "WHERE backend_type = 'sbmsg worker' AND datname = current_database() AND state = 'active'")


def idle_queues(options: argparse.Namespace, report: Report) -> None:
    """a notification beside 50,000 idle queues, in its database and in another"""
    queues = sized(options, 50_000)
    crowded, other = Database(SETUP), Database(SETUP)
    listeners = {"its database": Listener(options, crowded), "another database": Listener(options, other)}
    settle()
    usual = {name: listener.medians(options.rounds) for name, listener in listeners.items()}

    progress(f"creating {queues:,} queues, each with a message for tomorrow")
    crowded.execute("SELECT count(sb.send(sb.create_queue('q' || n), 'm', delay => '1 day')) "
                    "FROM generate_series(1, %s::int) n", (queues,))
    settle()
    wait_until("the worker has looked at the new queues", lambda: not worker_is_busy(crowded))
    for name, listener in listeners.items():
        report.compare(UNIT, f"p50, {queues:,} idle queues in {name}", listener.medians(options.rounds),
                       "none", usual[name], Target(1.5, is_ceiling=True), paired=False)


def during_audit(database: Database, listener: Listener) -> list[float]:
    """Has one audit follow another, for twice as long as one takes in a backend."""
    start = time.monotonic()
    expect("repairs by the audit", database.value("SELECT sb.audit()"), 0)
    duration = time.monotonic() - start

    database.execute("ALTER SYSTEM SET sbmsg.audit_interval = '1ms'")
    administer("SELECT pg_reload_conf()")
    try:
        deadline = time.monotonic() + 2 * duration
        return listener.while_true(lambda: time.monotonic() < deadline)
    finally:
        database.execute("ALTER SYSTEM RESET sbmsg.audit_interval")
        administer("SELECT pg_reload_conf()")


def reads_stats_quickly(database: Database) -> bool:
    try:
        database.execute("SET LOCAL statement_timeout = '50ms'; SELECT * FROM sb.stats")
    except psycopg.errors.QueryCanceled:
        return False
    return True


def during_recount(database: Database, listener: Listener) -> list[float]:
    """A first read of sb.stats that is cancelled leaves the count to the worker, once that has rested."""
    database.execute("SELECT sb.reset_hints()")
    wait_until("the worker has begun to count", lambda: reads_stats_quickly(database) or worker_is_busy(database))
    return listener.while_true(lambda: worker_is_busy(database))


def long_tasks(options: argparse.Namespace, report: Report) -> None:
    """a notification during the audit, and a recount, of 3,000,000 idle messages"""
    messages = sized(options, 3_000_000)
    database = Database(SETUP)
    progress(f"loading {messages:,} messages")
    database.execute("SELECT sb.create_queue('backlog')")
    for done in range(0, messages, LOAD_BATCH):
        database.execute("SELECT count(*) FROM sb.send_batch('backlog', array_fill(repeat('x', 256), ARRAY[%s::int]))",
                         (min(LOAD_BATCH, messages - done),))
    settle()
    listener = Listener(options, database)
    quiet = [listener.round() for _ in range(options.rounds)]
    usual = [median(times) for times in quiet]
    report.compare(UNIT, "Worst, with an idle worker", [max(times) for times in quiet], "p50, idle", usual)

    for work, measure in (("a recount", during_recount), ("the audit", during_audit)):
        rounds = [measure(database, listener) for _ in range(min(options.rounds, LONG_TASK_ROUNDS))]
        during = f"during {work} of {messages:,}"
        report.compare(UNIT, f"p50, {during}", [median(times) for times in rounds], "p50, idle", usual, paired=False)
        report.compare(UNIT, f"Worst, {during}", [max(times) for times in rounds], "p50, idle", usual,
                       Target(50, is_ceiling=True), paired=False)
    expect("messages in the backlog", database.value("SELECT count(*) FROM sb.stored_message"), messages)
