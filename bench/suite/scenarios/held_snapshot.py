"""Traffic while another session's snapshot keeps vacuum from removing anything."""

from statistics import median

from .. import chart
from ..report import Target, number
from ..rounds import progress
from ..server import expect, script, settle, wait_until
from ..workload import Cycles

BATCH = 10
SLOW_SENDERS = 2
REFERENCE_ROUNDS = 3  # on each side of a window
STRETCH = 60  # seconds between lines of progress


class Troubled(Cycles):
    """One message in 100 is abandoned, some senders are slow to commit, and one message stays locked."""

    def __init__(self, options, name):
        super().__init__(options, f"queue/{name}", BATCH)
        self.database.execute(script(f"{self.directory}/lock-one.sql"))
        self.standing = 1

    def cycle(self):
        # What is abandoned is received again, by this client or another.
        return (self.part("send", BATCH) + f"\\if random(1, 100) <= {BATCH}\n" + self.part("abandon-one", 1) +
                "\\endif\n" + self.part("consume", BATCH, BATCH))

    def run(self, seconds=None):
        slow_cycle = ("BEGIN;\n" + self.part("send", 1) + "\\set pause random(100, 500)\n\\sleep :pause ms\nCOMMIT;\n" +
                      self.part("consume", 1, 1))
        slow = self.launch(slow_cycle, seconds, smoke_cycles=1, clients=SLOW_SENDERS)
        log = super().run(seconds)
        slow.finish()
        return log

    def check(self):
        super().check()
        expect("deliveries of the locked message", self.database.value("TABLE locked_deliveries"), 1)


class Held(Troubled):
    def __init__(self, options, name):
        super().__init__(options, name)
        self.rates = []  # one for each second of load

    def hold(self):
        self.holder = self.database.connect()
        self.holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    def load_until(self, second):
        while len(self.rates) < second:
            seconds = min(second - len(self.rates), STRETCH)
            log = self.run(None if self.options.smoke else seconds)
            step = (log.end - log.start) / seconds
            self.rates += [self.rate(log, log.start + n * step, log.start + (n + 1) * step) for n in range(seconds)]
            progress(f"{self.directory}, {len(self.rates)} s held: {number(median(self.rates[-seconds:]))}")

    def wait_for_autovacuum(self):
        wait_until("autovacuum rests", lambda: not self.database.value(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_type = 'autovacuum worker'"))

    def check(self):
        expect("snapshots held to the end", self.database.value(
            "SELECT count(backend_xmin) FROM pg_stat_activity WHERE pid = %s", (self.holder.info.backend_pid,)), 1)
        super().check()


def measure(options, report, name, windows, target):
    """A snapshot hinders only its own database, so a twin gives the unhindered rate on both sides of each window."""
    held, twin = Held(options, name), Troubled(options, name)
    references = []

    def reference():
        rates = [twin.round() for _ in range(min(options.rounds, REFERENCE_ROUNDS))]
        progress(f"{twin.directory}, unhindered: {number(median(rates))}")
        references.append((len(held.rates), median(rates)))
        return rates

    settle()
    held.hold()
    results = []
    for start, end in windows:
        held.load_until(start)
        held.wait_for_autovacuum()
        before = reference()
        held.load_until(end)
        held.wait_for_autovacuum()
        results.append((f"{name}, {start} to {end} s held", held.rates[start:end], before + reference()))

    for contender in (held, twin):
        contender.check()
        contender.database.drop()
    for work, rates, unhindered in results:
        report.compare(f"Messages completed in each second, batch {BATCH}", work, rates, "itself, unhindered",
                       unhindered, target, paired=False)

    group = 5 if len(held.rates) > 120 else 1
    points = [(second + group / 2, sum(held.rates[second:second + group]) / group)
              for second in range(0, len(held.rates) - group + 1, group)]
    return name, points, ("with no snapshot held", references)


def compare(options, report, windows, file):
    series = [measure(options, report, "sbmsg", windows, Target(0.8)),
              measure(options, report, "baseline", windows[:1], None)]
    (options.output / file).write_text(
        chart.draw("Messages completed a second while a snapshot is held", "Seconds of load", series))


def short(options, report):
    """40 s into a held snapshot, with troubles, against none held"""
    compare(options, report, [(1, 2)] if options.smoke else [(35, 45)], "held-snapshot-short.svg")


def long(options, report):
    """the same at 40 s and at 10 minutes"""
    # The second window is as long as autovacuum's round.
    compare(options, report, [(1, 2), (2, 3)] if options.smoke else [(35, 45), (570, 630)], "held-snapshot.svg")
