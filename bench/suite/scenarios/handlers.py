"""Routines that run in the database, against consumers that connect to it."""

import time
from argparse import Namespace

from ..pgbench import Pgbench
from ..report import Report, Target, number
from ..rounds import take_turns
from ..server import CLIENTS, Database, expect, script, settle, wait_until
from .latency import MESSAGES_A_SECOND, PATIENCE, Wait, WaitingReceive, call, percentile, result_of

BACKLOG_A_SECOND = 10_000  # of a round's nominal duration


class Backlog:
    """Each message of a backlog becomes a row.  A subclass says how to consume() them."""

    def __init__(self, options: Namespace, consumers: int) -> None:
        self.consumers = consumers
        self.messages = (50 if options.smoke else BACKLOG_A_SECOND * options.duration // CLIENTS) * CLIENTS
        self.database = Database("handler/setup.sql")

    def consume(self) -> None:
        raise NotImplementedError

    def round(self) -> float:
        """The rate is from the first row to the last, which leaves out starting and connecting."""
        self.database.execute("SELECT count(sb.send('bench', lpad(n::text, 256, 'x'))) FROM generate_series(1, %s) n",
                              (self.messages,))
        self.consume()
        rows, bodies, seconds = self.database.execute(
            "SELECT count(*), count(DISTINCT body), extract(epoch FROM max(at) - min(at))::float8 "
            "FROM handled").fetchone()
        expect("rows, and different ones", (rows, bodies), (self.messages, self.messages))
        expect("messages left", self.database.value("TABLE stored"), 0)
        self.database.execute("TRUNCATE handled")
        self.database.execute("VACUUM (SKIP_LOCKED)")
        return (rows - 1) / seconds


class HandledBacklog(Backlog):
    def consume(self) -> None:
        self.database.execute("SELECT sb.create_handler('bench', 'handle', %s::integer)", (self.consumers,))
        wait_until("the backlog is handled", lambda: self.database.value("SELECT active = 0 FROM sb.stats"))
        self.database.execute("SELECT sb.drop_handler('bench')")


class ReceivedBacklog(Backlog):
    def consume(self) -> None:
        Pgbench(self.database, script("handler/consume.sql"), cycles=self.messages // self.consumers,
                clients=self.consumers).finish()


def rate(options: Namespace, report: Report) -> None:
    """a handler that inserts a row, against a consumer with one transaction for each message"""
    for consumers in (1, CLIENTS):
        contenders = {"handler": HandledBacklog(options, consumers), "libpq": ReceivedBacklog(options, consumers)}
        settle()
        rates = take_turns(options.rounds, {name: contender.round for name, contender in contenders.items()})
        report.compare("Messages handled a second", f"Handler, concurrency {consumers}", rates["handler"],
                       "as many libpq clients", rates["libpq"], Target(2))


class Handler:
    """A sender, and a handler whose routine notes the time.  The server has the same clock as we."""

    def __init__(self, options: Namespace) -> None:
        self.messages = 10 if options.smoke else MESSAGES_A_SECOND * options.duration
        self.database = Database("handler/setup.sql")
        self.database.execute("SELECT sb.create_handler('bench', 'handle')")
        self.sender = self.database.connect().pgconn
        self.sender.nonblocking = 0

    def deliver(self, body: bytes) -> float:
        """Returns the microseconds taken."""
        call(self.sender, b"BEGIN")
        call(self.sender, b"SELECT sb.send('bench', '%s')" % body)
        time.sleep(0.002)

        start = time.time()
        self.sender.send_query(b"COMMIT")
        result_of(self.sender)
        time.sleep(0.002)  # a query of ours would compete with the call

        wait_until("the routine has been called", lambda: self.database.value("SELECT EXISTS (TABLE handled)"),
                   PATIENCE)
        rows = self.database.execute("DELETE FROM handled RETURNING body, extract(epoch FROM at)::float8").fetchall()
        expect("messages handled", [row[0] for row in rows], [body.decode()])
        return (rows[0][1] - start) * 1e6

    def round(self) -> list[float]:
        self.deliver(b"the worker is running")
        return [self.deliver(b"%0256d" % serial) for serial in range(self.messages)]


def latency(options: Namespace, report: Report) -> None:
    """from a commit to the call of a handler's routine"""
    handler = Handler(options)
    peers = {"sb.wait": Wait(options, "queue/sbmsg", "sbmsg"),
             "receive(wait)": WaitingReceive(options, "queue/sbmsg", "sbmsg")}
    settle()
    for peer in peers.values():
        peer.deliver(b"warming up")
    measures = {name: contender.round for name, contender in {"handler": handler, **peers}.items()}
    rounds = take_turns(options.rounds, measures, show=lambda times: number(percentile(times, 50)))

    for percent in (50, 99):
        figures = {name: [percentile(times, percent) for times in results] for name, results in rounds.items()}
        for peer in peers:
            report.compare("Microseconds from commit to consumer", f"p{percent}, handler", figures["handler"], peer,
                           figures[peer], Target(1, is_ceiling=True) if peer == "sb.wait" else None)
