"""Whether anything grows, or the rate sags, under long and even traffic."""

import math
import re
import time
from pathlib import Path

from ..report import Target, number
from ..rounds import progress, take_turns
from ..server import CLIENTS, Failure, settle
from ..workload import Cycles

BATCH = 10
PERIODS = 6
SAMPLES_IN_PERIOD = 30
LEVEL = Target(1.1, is_ceiling=True)
MIB = 1024 * 1024
GAUGES = ("Tables", "Indexes", "Backend memory", "Shared memory")


def sample(database):
    """The gauges in MiB, or None unless all the clients are there."""
    tables, indexes = database.execute(
        "SELECT sum(pg_table_size(oid))::float8, sum(pg_indexes_size(oid))::float8 FROM pg_class "
        "WHERE relnamespace = 'sb'::regnamespace AND relkind = 'r'").fetchone()
    processes = database.execute(
        "SELECT pid, application_name = 'pgbench' FROM pg_stat_activity WHERE datname = current_database() "
        "AND (application_name = 'pgbench' OR backend_type LIKE 'sbmsg%')").fetchall()

    clients, private, segments = 0, 0, {}
    for pid, is_client in processes:
        try:
            status, maps = (Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "maps"))
        except (FileNotFoundError, ProcessLookupError):
            continue  # the worker comes and goes
        for kibibytes in re.findall(r"RssAnon:\s*(\d+)", status):
            clients += is_client
            private = max(private, 1024 * int(kibibytes))
        for start, end, name in re.findall(r"^(\w+)-(\w+) .*(/PostgreSQL\.\d+)", maps, re.MULTILINE):
            segments[name] = int(end, 16) - int(start, 16)
    if clients < CLIENTS:
        return None
    return [size / MIB for size in (tables, indexes, private, sum(segments.values()))]


def peaks(samples):
    return [max(gauge) for gauge in zip(*samples)]


def steady(options, report):
    """30 minutes of traffic: do rate, sizes and memory level off?"""
    seconds = 3 if options.smoke else 1800
    period = seconds / PERIODS
    aged, fresh = (Cycles(options, "queue/sbmsg", BATCH) for _ in range(2))
    settle()

    samples = []
    pgbench, start = aged.start(seconds), time.monotonic()
    while pgbench.is_running():
        if gauges := sample(aged.database):
            samples.append(gauges)
            if len(samples) % 6 == 1 and not options.smoke:
                progress(f"{time.monotonic() - start:.0f} of {seconds} s, MiB: " +
                         "; ".join(f"{name.lower()} {number(size)}" for name, size in zip(GAUGES, gauges)))
        time.sleep(period / SAMPLES_IN_PERIOD)
    log = aged.finish(pgbench)
    if len(samples) < 2:
        raise Failure("the clients' memory could not be sampled")

    # The machine drifts too much in that time to compare the end with the start.
    rates = take_turns(options.rounds, {"aged": lambda: aged.rate(aged.run()), "new": lambda: fresh.rate(fresh.run())})
    aged.check()
    fresh.check()

    step = (log.end - log.start) / PERIODS
    for n in range(PERIODS):
        sizes = peaks(samples[len(samples) * n // PERIODS:math.ceil(len(samples) * (n + 1) / PERIODS)])
        rate = aged.rate(log, log.start + n * step, log.start + (n + 1) * step)
        report.add(("Steady traffic", "Messages a second", *(f"{name}, MiB" for name in GAUGES)),
                   (f"Up to {(n + 1) * period:g} s", number(rate), *map(number, sizes)))

    unit, cut = "Levelling off", len(samples) * 2 // 3
    report.compare(unit, f"Messages a second after {seconds:,} s", rates["aged"], "a new queue", rates["new"],
                   Target(0.9))
    for name, late, early in zip(GAUGES, peaks(samples[cut:]), peaks(samples[:cut])):
        report.compare(unit, f"{name}, peak MiB in the last third", [late], "the peak before", [early], LEVEL)
