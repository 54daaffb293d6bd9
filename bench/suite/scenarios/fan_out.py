"""One send, many subscribers."""

import random
from functools import partial

from ..report import Target
from ..rounds import race, take_turns
from ..server import Database, expect, has_extension, script, settle
from ..workload import Cycles

SUBSCRIBERS = 10  # as in fan-out/*/setup.sql


class Pgq(Cycles):
    """Reads whole ticks now and then, so the tally is of what was read, not of what was missed."""

    def __init__(self, options, batch):
        super().__init__(options, "fan-out/pgq", batch, copies=0)

    def run(self, seconds=None):
        ticker = self.launch(script("fan-out/pgq/tick.sql", milliseconds=50), seconds=86400, clients=1)
        log = super().run(seconds)
        ticker.stop()
        return log

    def moved(self, log, start, end):
        """Readers are a tick behind at most, and a short round should not lose that tick."""
        return log.cycles_between(start, end) * self.batch * SUBSCRIBERS

    def outstanding(self):
        return self.cycles * self.batch * SUBSCRIBERS + super().outstanding()

    def check(self):
        self.database.execute("SELECT pgq.ticker('bench')")
        super().check()


def has_pgq(report):
    found = has_extension("pgq")
    if not found:
        report.note("PgQ is not installed on this server, and was left out.")
    return found


def rate(options, report):
    """a topic with 10 subscriptions, against the baseline and PgQ"""
    for batch in (1, 100):
        contenders = {name: Cycles(options, f"fan-out/{name}", batch, SUBSCRIBERS) for name in ("sbmsg", "baseline")}
        if has_pgq(report):
            contenders["PgQ"] = Pgq(options, batch)
        rates = race(options, contenders)
        report.compare_with_peers("Copies completed a second", f"{SUBSCRIBERS} subscribers, batch {batch}", rates, {})
        for contender in contenders.values():
            contender.database.drop()


def wal(options, report):
    """WAL for 16 KiB to 100 subscriptions, against 100 sends"""
    copies, body = 100, random.Random(1).randbytes(16 * 1024)
    database = Database("rules/setup.sql")
    database.execute("SELECT sb.create_subscription('bench', 's' || n), sb.create_queue('q' || n) "
                     "FROM generate_series(1, %s::int) n", (copies,))

    def kibibytes(entities):
        start = database.value("SELECT pg_current_wal_insert_lsn()")
        for entity in entities:
            database.execute("SELECT sb.send(%s, body_bytes => %s)", (entity, body))
        return float(database.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", (start,))) / 1024

    measures = {"topic": partial(kibibytes, ["bench"]),
                "queues": partial(kibibytes, [f"q{number}" for number in range(1, copies + 1)])}
    settle()
    for measure in measures.values():
        measure()  # takes the full-page images that follow a checkpoint
    written = take_turns(options.rounds, measures)

    counts = database.execute("SELECT count(*) FROM sb.messages WHERE body_bytes = %s GROUP BY entity", (body,))
    expect("whole copies in each entity", counts.fetchall(), [(options.rounds + 1,)] * 2 * copies)
    report.compare("KiB of WAL", f"16 KiB to {copies} subscriptions", written["topic"], f"{copies} sends",
                   written["queues"], Target(0.1, is_ceiling=True))
