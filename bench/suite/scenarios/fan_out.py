"""One send, many subscribers."""

import random
from functools import partial

from ..report import Target
from ..rounds import race, take_turns
from ..server import Database, expect, has_extension, script, settle
from ..workload import Cycles

SUBSCRIBERS = 10  # as in fan-out/*/setup.sql


class LogReaders(Cycles):
    """Reads all that is new now and then, so the tally is of what was read, not of what was missed."""

    def __init__(self, options, name, batch):
        super().__init__(options, f"fan-out/{name}", batch, copies=0)

    def moved(self, log, start, end):
        """Readers are one look behind at most, and a short round should not lose that look."""
        return log.cycles_between(start, end) * self.batch * SUBSCRIBERS

    def outstanding(self):
        return self.cycles * self.batch * SUBSCRIBERS + super().outstanding()


class Pgq(LogReaders):
    """Its readers see only what has been ticked."""

    def __init__(self, options, batch):
        super().__init__(options, "pgq", batch)

    def run(self, seconds=None):
        ticker = self.launch(script("fan-out/pgq/tick.sql", milliseconds=50), seconds=86400, clients=1)
        log = super().run(seconds)
        ticker.stop()
        return log

    def check(self):
        self.database.execute("SELECT pgq.ticker('bench')")
        super().check()


def has_pgq(report):
    found = has_extension("pgq")
    if not found:
        report.note("PgQ is not installed on this server, and was left out.")
    return found


def compare(options, report, work, contenders, targets):
    report.compare_with_peers("Copies completed a second", work, race(options, contenders), targets)
    for contender in contenders.values():
        contender.database.drop()


def leases(options, report):
    """a topic with 10 subscriptions, against the baseline"""
    for batch, size, target in ((1, 256, None), (100, 256, Target(1.7)), (100, 900, Target(2.8))):
        contenders = {name: Cycles(options, f"fan-out/{name}", batch, SUBSCRIBERS, body_size=size)
                      for name in ("sbmsg", "baseline")}
        compare(options, report, f"{SUBSCRIBERS} subscriptions, batch {batch}, {size} B", contenders,
                {"baseline": target})


def streams(options, report):
    """a topic with 10 streams, against PgQ"""
    if not has_pgq(report):
        return
    for batch, target in ((1, Target(1.2)), (100, Target(1.5))):
        contenders = {"sbmsg": LogReaders(options, "streams", batch), "PgQ": Pgq(options, batch)}
        compare(options, report, f"{SUBSCRIBERS} streams, batch {batch}", contenders, {"PgQ": target})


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
