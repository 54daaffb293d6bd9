"""From a sender's COMMIT to a waiting consumer holding the message.

One thread drives both connections through libpq, so that little of the time is Python's.
"""

import random
import select
import time
from statistics import quantiles

from psycopg import pq

from ..pgbench import Pgbench
from ..report import Target, number
from ..rounds import take_turns
from ..server import Database, Failure, expect, script, settle
from .fan_out import has_pgq

MESSAGES_A_SECOND = 200  # of a round's nominal duration
PATIENCE = 20  # seconds


def result_of(connection):
    """Waits for the statement that was sent, and returns its first row, if any."""
    result = connection.get_result()
    while connection.get_result() is not None:
        pass
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise Failure(result.error_message.decode())
    return [result.get_value(0, column) for column in range(result.nfields)] if result.ntuples else None


def call(connection, statement):
    connection.send_query(statement)
    return result_of(connection)


class Pair:
    """A sender and a consumer, who have the statements of a file in latency/ prepared."""

    def __init__(self, options, directory, statements, **constants):
        self.messages = 10 if options.smoke else MESSAGES_A_SECOND * options.duration
        self.database = Database(f"{directory}/setup.sql")
        self.sender, self.consumer = (self.database.connect().pgconn for _ in range(2))
        for connection in (self.sender, self.consumer):
            connection.nonblocking = 0
            connection.exec_(b"SET client_min_messages = warning")
            result = connection.exec_(script(f"latency/{statements}.sql", **constants).encode())
            expect("errors in preparing", result.error_message, b"")
        self.random = random.Random(1)

    def round(self):
        return [self.deliver(b"%0256d" % serial) for serial in range(self.messages)]

    def deliver(self, body):
        """Returns the microseconds taken."""
        call(self.sender, b"BEGIN")
        call(self.sender, b"EXECUTE send('%s')" % body)
        self.idle(self.random.uniform(0.001, 0.003))

        start = time.perf_counter()
        self.sender.send_query(b"COMMIT")
        row = self.receive()
        elapsed = time.perf_counter() - start

        result_of(self.sender)
        if not row or row[1] != body:
            raise Failure(f"{type(self).__name__}: the message that was sent did not arrive")
        call(self.consumer, b"EXECUTE complete('%s')" % row[0])
        return elapsed * 1e6


class Wait(Pair):
    def idle(self, seconds):
        self.consumer.send_query(b"CALL sb.wait('{bench}', '%d s')" % PATIENCE)
        time.sleep(seconds)

    def receive(self):
        result_of(self.consumer)
        return call(self.consumer, b"EXECUTE receive('0')")


class WaitingReceive(Pair):
    def idle(self, seconds):
        self.consumer.send_query(b"EXECUTE receive('%d s')" % PATIENCE)
        time.sleep(seconds)

    def receive(self):
        return result_of(self.consumer)


class Listen(Pair):
    def __init__(self, options, lease_commit):
        super().__init__(options, "queue/baseline", "baseline", lease_commit=lease_commit)
        call(self.consumer, b"LISTEN bench")

    def idle(self, seconds):
        time.sleep(seconds)

    def receive(self):
        while self.consumer.notifies() is None:
            if not select.select([self.consumer.socket], [], [], PATIENCE)[0]:
                raise Failure("no notification came")
            self.consumer.consume_input()
        return call(self.consumer, b"EXECUTE receive")


class Poll(Pair):
    def round(self):
        ticker = Pgbench(self.database, script("fan-out/pgq/tick.sql", milliseconds=1), seconds=86400, clients=1)
        self.deliver(b"the ticker is running")
        times = super().round()
        ticker.stop()
        return times

    def deliver(self, body):
        self.idle(0)  # catches up with the ticks, as a consumer on its own thread would have
        return super().deliver(body)

    def poll(self, seconds):
        deadline = time.perf_counter() + seconds
        while not (row := call(self.consumer, b"EXECUTE receive")) and time.perf_counter() < deadline:
            time.sleep(0.0001)
        return row

    def idle(self, seconds):
        expect("messages before the commit", self.poll(seconds), None)

    def receive(self):
        return self.poll(PATIENCE)


def percentile(times, percent):
    return quantiles(times, n=100, method="inclusive")[percent - 1]


def latency(options, report):
    """from a commit to a waiting consumer holding the message"""
    pairs = {
        "sb.wait": Wait(options, "queue/sbmsg", "sbmsg"),
        "receive(wait)": WaitingReceive(options, "queue/sbmsg", "sbmsg"),
        "baseline": Listen(options, "on"),
        "baseline, lease unflushed": Listen(options, "off"),
    }
    if has_pgq(report):
        pairs["PgQ"] = Poll(options, "fan-out/pgq", "pgq")
    settle()
    for pair in pairs.values():
        if not isinstance(pair, Poll):
            pair.deliver(b"warming up")
    rounds = take_turns(options.rounds, {name: pair.round for name, pair in pairs.items()},
                        show=lambda times: number(percentile(times, 50)))
    for name, pair in pairs.items():
        expect(f"{name}: messages left", pair.database.value("TABLE stored"), 0)

    for percent in (50, 99):
        figures = {name: [percentile(times, percent) for times in rounds[name]] for name in pairs}
        for ours, peer in [("sb.wait", peer) for peer in list(pairs)[2:]] + [("receive(wait)", "baseline")]:
            report.compare("Microseconds from commit to consumer", f"p{percent}, {ours}", figures[ours], peer,
                           figures[peer], Target(1, is_ceiling=True) if peer == "baseline" else None)
