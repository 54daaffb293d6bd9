"""What monitoring costs."""

import time

from ..report import number, spread
from ..rounds import progress, sized
from ..server import Database, expect, settle


def time_stats(options, report, work, database, entities, messages):
    connection = database.connect()
    times = []
    for _ in range(1 + options.rounds):
        start = time.perf_counter()
        cursor = connection.execute("SELECT active, is_exact, * FROM sb.stats")
        times.append(1000 * (time.perf_counter() - start))

    rows = cursor.fetchall()
    exact = all(row[1] for row in rows)
    expect("rows of sb.stats", len(rows), entities)
    if exact:
        expect("active messages in sb.stats", sum(row[0] for row in rows), messages)
    report.add(("Milliseconds to read sb.stats", "A connection's first read", "Later reads", "Exact counts"),
               (work, number(times[0]), spread(times[1:]), "yes" if exact else "no"))


def many_entities(options, report):
    """reading sb.stats with 10,000 entities"""
    queues = sized(options, 10_000)
    progress(f"creating {queues:,} queues")
    database = Database("queue/sbmsg/setup.sql")
    database.execute("SELECT count(sb.create_queue('q' || n)) FROM generate_series(2, %s::int) n", (queues,))
    database.execute("SELECT count(sb.send(entity, repeat('x', 256))) FROM sb.entities")
    settle()
    time_stats(options, report, f"{queues:,} queues of one message", database, queues, queues)
