"""Whether stored messages slow a receive."""

from ..report import Target
from ..rounds import progress, race, sized
from ..workload import Cycles
from .stats import time_stats

BATCH = 10
LOAD_BATCH = 10_000


def fill(queue, messages, fields=""):
    progress(f"loading {messages:,} messages")
    for done in range(0, messages, LOAD_BATCH):
        queue.database.execute(
            f"SELECT count(*) FROM sb.send_batch('bench', array_fill(repeat('x', 256), ARRAY[%s::int]){fields})",
            (min(LOAD_BATCH, messages - done),))
    queue.standing += messages


def backlog(options, report):
    """5,000,000 waiting or 1,000,000 scheduled, against 10,000; sb.stats too"""
    small, large, scheduled = (Cycles(options, "queue/sbmsg", BATCH) for _ in range(3))
    few, many, later = (sized(options, size) for size in (10_000, 5_000_000, 1_000_000))
    fill(large, many)
    fill(scheduled, later, ", delay => '1 day'")
    fill(scheduled, few)
    fill(small, few)

    rates = race(options, {"small": small, "large": large, "scheduled": scheduled})
    for name, work in (("large", f"a backlog of {many:,}"), ("scheduled", f"behind {later:,} scheduled")):
        report.compare("Messages completed a second", f"Batch {BATCH}, {work}", rates[name],
                       f"a backlog of {few:,}", rates["small"], Target(0.8))

    for queue in (small, large):
        time_stats(options, report, f"One queue of {queue.standing:,} messages", queue.database, 1, queue.standing)
