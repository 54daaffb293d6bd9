"""Contenders under load from pgbench, with a count of every message."""

from .pgbench import Pgbench
from .server import Database, expect, script

SMOKE_CYCLES = 10
LARGEST_RECEIVE = 10_000
UNFLUSHED = ", set_config('synchronous_commit', 'off', true) AS unflushed"


class Workload:
    """A subclass says how to start() pgbench, and how many messages it moved()."""

    def __init__(self, options, database):
        self.options = options
        self.database = database
        self.cycles = 0

    def launch(self, text, seconds=None, smoke_cycles=SMOKE_CYCLES, **arguments):
        """For a round, unless it is given a time."""
        if seconds is None and not self.options.smoke:
            seconds = self.options.duration
        return Pgbench(self.database, text, seconds, smoke_cycles, **arguments)

    def finish(self, pgbench):
        log = pgbench.finish()
        self.cycles += log.cycles
        return log

    def rate(self, log, start=None, end=None):
        start, end = start or log.start, end or log.end
        return self.moved(log, start, end) / (end - start)

    def run(self, seconds=None):
        return self.finish(self.start(seconds))

    def round(self):
        """Vacuums afterwards, so that autovacuum does not in another contender's turn."""
        rate = self.rate(self.run())
        self.database.execute("VACUUM (SKIP_LOCKED)")
        return rate


class Sends(Workload):
    """Clients only send, one message to a commit."""

    def __init__(self, options, database, text):
        super().__init__(options, database)
        self.text = text

    def start(self, seconds=None):
        return self.launch(self.text, seconds)

    def moved(self, log, start, end):
        return log.cycles_between(start, end)

    def check_all_in(self, entity):
        stored = self.database.execute("SELECT entity, count(*) FROM sb.messages GROUP BY 1").fetchall()
        expect("messages stored", stored, [(entity, self.cycles)])


class Cycles(Workload):
    """Clients send, receive and complete, by the scripts in a directory of bench/."""

    def __init__(self, options, directory, batch, copies=1, flush_lease=True, body_size=256):
        super().__init__(options, Database(f"{directory}/setup.sql"))
        self.database.execute("CREATE UNLOGGED TABLE shortfall (messages int, at timestamptz DEFAULT now())")
        self.directory = directory
        self.batch = batch
        self.flush_lease = flush_lease
        self.body_size = body_size
        self.expected = batch * copies  # completions that a cycle is credited with, less its shortfall
        self.standing = 0  # messages that a scenario has put there to stay

    def part(self, name, batch, expected=None):
        """One script of the directory, with a tally if it is expected to complete messages."""
        files = [f"{self.directory}/{name}.sql"] + ([] if expected is None else ["tally.sql"])
        return script(*files, batch=batch, expected=expected, body_size=self.body_size,
                      lease_setting="" if self.flush_lease else UNFLUSHED)

    def cycle(self):
        return self.part("send", self.batch) + self.part("consume", self.batch, self.expected)

    def start(self, seconds=None):
        return self.launch(self.cycle(), seconds)

    def moved(self, log, start, end):
        missed = self.database.value("SELECT coalesce(sum(messages), 0) FROM shortfall "
                                     "WHERE at > to_timestamp(%s) AND at <= to_timestamp(%s)", (start, end))
        return log.cycles_between(start, end) * self.expected - missed

    def outstanding(self):
        return self.database.value("SELECT coalesce(sum(messages), 0) FROM shortfall")

    def check(self):
        """Whatever was sent and not completed can still be, and then nothing else is left."""
        left, before = self.outstanding(), None
        while left > 0 and left != before:
            Pgbench(self.database, self.part("consume", min(left, LARGEST_RECEIVE), 0), clients=1).finish()
            left, before = self.outstanding(), left
        expect(f"{self.directory}: messages sent and never completed", left, 0)
        expect(f"{self.directory}: messages left in storage", self.database.value("TABLE stored"), self.standing)
