"""Whether rules and forwards slow a send."""

import time

from ..report import Target
from ..rounds import progress, sized, take_turns
from ..server import Database, expect, script, settle
from ..workload import Sends

SENDS = "Sends a second"


class Topic(Sends):
    """Each send is for a random customer, whom exactly one rule matches."""

    def __init__(self, options, file, subscriptions, rules):
        database = Database("rules/setup.sql", file, subscriptions=subscriptions, rules=rules)
        super().__init__(options, database, script("rules/send.sql", rules=rules))
        self.subscriptions = subscriptions
        expect("rules", database.value("SELECT count(*) FROM sb.rules"), rules)

    def first_send(self):
        """Milliseconds on a new connection, which has to compile the rules."""
        with self.database.connect() as connection:
            start = time.perf_counter()
            connection.execute("SELECT sb.send('bench', message_id => gen_random_uuid()::text, "
                               "properties => jsonb_build_object('customer', 1))")
            self.cycles += 1
            return 1000 * (time.perf_counter() - start)

    def check(self):
        counts = self.database.execute(script("rules/count.sql", subscriptions=self.subscriptions)).fetchone()
        expect("copies, messages, and copies in the wrong place", counts, (self.cycles, self.cycles, 0))


def compare_topics(options, report, work, file, rules, target):
    progress(f"creating {rules:,} rules")
    topics = {"many": Topic(options, file, min(sized(options, 2000), rules), rules), "one": Topic(options, file, 1, 1)}
    settle()
    rates = take_turns(options.rounds, {name: topic.round for name, topic in topics.items()})
    progress("timing first sends")
    firsts = take_turns(options.rounds, {name: topic.first_send for name, topic in topics.items()})
    for topic in topics.values():
        topic.check()
    report.compare(SENDS, work, rates["many"], "one", rates["one"], target)
    report.compare("Milliseconds for a connection's first send", work, firsts["many"], "one", firsts["one"])


def filters(options, report):
    """sends to 2,000 subscriptions with equality filters, one matching"""
    rules = sized(options, 2000)
    compare_topics(options, report, f"{rules:,} filtered subscriptions", "rules/sql-filters.sql", rules, Target(0.7))


def correlation(options, report):
    """sends to 100,000 correlation rules, one matching"""
    rules = sized(options, 100_000)
    compare_topics(options, report, f"{rules:,} correlation rules", "rules/correlation.sql", rules, Target(0.7))


def forward(options, report):
    """sends through four forwards, against direct ones"""
    send = script("queue/sbmsg/send.sql", batch=1, body_size=256)
    direct, chain = (Sends(options, Database("queue/sbmsg/setup.sql"), send) for _ in range(2))
    source = "bench"
    for destination in ("hop1", "hop2", "hop3", "hop4"):
        chain.database.execute("SELECT sb.alter_entity(%s, forward_to => sb.create_queue(%s))", (source, destination))
        source = destination
    settle()
    rates = take_turns(options.rounds, {"forwarded": chain.round, "direct": direct.round})
    chain.check_all_in("hop4")
    direct.check_all_in("bench")
    report.compare(SENDS, "Through four forwards", rates["forwarded"], "direct", rates["direct"], Target(0.8))
