"""Bytes on disk and in the WAL, which are counted and need no quiet machine."""

import random

from ..report import number
from ..rounds import sized
from ..server import Database, expect, settle, wait_until
from ..workload import Cycles
from .fan_out import SUBSCRIBERS

BATCH = 100
DISK_TARGETS = {100: 450, 1_000: 1_500, 1_800: 2_500}
WAL_BODY, WAL_TARGET = 900, 500
HEADING = ("Bytes", "Figure", "Target")


def add(report, work, figure, target):
    report.add(HEADING, (work, number(figure), f"≤ {target:,}, {'met' if figure <= target else 'MISSED'}"))


def disk_for_each(messages, size):
    """Everything that the two tables grow by, with indexes, maps and TOAST."""
    database = Database("queue/sbmsg/setup.sql")
    total = "SELECT pg_total_relation_size('sb.stored_message') + pg_total_relation_size('sb.shared_body')"
    before = database.value(total)
    database.execute("SELECT count(*) FROM generate_series(1, %s::int) n, "
                     "sb.send_batch('bench', array_fill(%s::bytea, ARRAY[%s::int + 0 * n]))",
                     (messages // BATCH, random.Random(size).randbytes(size), BATCH))
    grown = database.value(total) - before
    expect("messages stored", database.value("TABLE stored"), messages)
    database.drop()
    return grown / messages


def wal_for_each_copy(options):
    """From the first send until the worker has freed the last body."""
    topic = Cycles(options, "fan-out/sbmsg", BATCH, SUBSCRIBERS, body_size=WAL_BODY)
    database = topic.database
    settle()
    start = database.value("SELECT pg_current_wal_insert_lsn()")
    topic.run()
    topic.check()
    wait_until("the bodies are freed", lambda: database.value("SELECT NOT EXISTS (TABLE sb.shared_body)"))
    written = float(database.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", (start,)))
    database.drop()
    return written / (topic.cycles * topic.expected)


def storage(options, report):
    """disk for a queued message, and WAL for a copy in a fan-out"""
    messages = max(sized(options, 100_000) // BATCH, 1) * BATCH
    for size, target in DISK_TARGETS.items():
        add(report, f"Disk for a queued body of {size:,} B, with indexes", disk_for_each(messages, size), target)
    add(report, f"WAL for a copy of {WAL_BODY} B, {SUBSCRIBERS} subscriptions, batch {BATCH}",
        wal_for_each_copy(options), WAL_TARGET)
