"""The plain cycle, against every peer that is a queue."""

import time

from ..report import Target
from ..rounds import race
from ..server import expect, has_extension
from ..workload import Cycles

VACUUM_PERIOD = 0.25  # seconds; of 0.1, 0.25 and 1, the baseline does best with this


class Vacuumed(Cycles):
    """A steady state: the table is vacuumed while the clients run, and at no other time."""

    def __init__(self, options, name, table, batch, **arguments):
        super().__init__(options, f"queue/{name}", batch, **arguments)
        self.table = table
        self.database.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off, vacuum_truncate = off)")

    def round(self):
        pgbench = self.start()
        due = time.monotonic() + VACUUM_PERIOD / 2
        while pgbench.runs_until(due):
            self.database.execute(f"VACUUM {self.table}")
            due += VACUUM_PERIOD
        return self.rate(self.finish(pgbench))


def compare(options, report, batch, target):
    contenders = {
        "sbmsg": Vacuumed(options, "sbmsg", "sb.stored_message", batch),
        "baseline": Vacuumed(options, "baseline", "queue", batch),
        "baseline, lease unflushed": Vacuumed(options, "baseline", "queue", batch, flush_lease=False),
        "floor": Vacuumed(options, "floor", "queue", batch),
    }
    if has_extension("pgmq"):
        contenders["pgmq"] = Vacuumed(options, "pgmq", "pgmq.q_bench", batch)
    else:
        report.note("pgmq is not installed on this server, and was left out.")
    report.compare_with_peers("Messages completed a second", f"Batch {batch}", race(options, contenders),
                              {"baseline, lease unflushed": target})


def batch_1(options, report):
    """send, receive and complete one message at a time"""
    compare(options, report, 1, Target(1.05))


def batch_100(options, report):
    """the same, 100 at a time"""
    compare(options, report, 100, Target(1.25))


def retain(options, report):
    """the cycle of a queue that keeps its history, against one that does not"""
    for batch in (1, 100):
        contenders = {name: Vacuumed(options, "sbmsg", "sb.stored_message", batch) for name in ("sbmsg", "no retain")}
        kept = contenders["sbmsg"]
        kept.database.execute("SELECT sb.alter_entity('bench', retain => '1 hour')")
        report.compare_with_peers("Messages completed a second", f"Batch {batch}, with retain",
                                  race(options, contenders), {"no retain": Target(0.75)})
        expect("messages in the history", kept.database.value("SELECT count(*) FROM sb.history"), kept.cycles * batch)
        for contender in contenders.values():
            contender.database.drop()
