"""The plain cycle, against every peer that is a queue."""

from ..report import Target
from ..rounds import race
from ..server import has_extension
from ..workload import Cycles


def compare(options, report, batch, target):
    contenders = {
        "sbmsg": Cycles(options, "queue/sbmsg", batch),
        "baseline": Cycles(options, "queue/baseline", batch),
        "baseline, lease unflushed": Cycles(options, "queue/baseline", batch, flush_lease=False),
        "floor": Cycles(options, "queue/floor", batch),
    }
    if has_extension("pgmq"):
        contenders["pgmq"] = Cycles(options, "queue/pgmq", batch)
    else:
        report.note("pgmq is not installed on this server, and was left out.")
    report.compare_with_peers("Messages completed a second", f"Batch {batch}", race(options, contenders),
                              {"baseline": target})


def batch_1(options, report):
    """send, receive and complete one message at a time"""
    compare(options, report, 1, Target(1.4))


def batch_100(options, report):
    """the same, 100 at a time"""
    compare(options, report, 100, Target(1.8))
