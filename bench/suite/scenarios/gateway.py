"""The Azure SDK through the gateway, beside the same work in SQL; and the memory of idle links."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from ..programs import Client, Gateway, finished_children_cpu_seconds, server_cpu_seconds
from ..report import Target, number, spread
from ..rounds import sized, take_turns
from ..server import CLIENTS, Database, expect, settle, wait_until
from ..workload import Cycles

WARM_UP_SECONDS = 5  # for Node's compiler
MEMORY_TARGET = Target(100, is_ceiling=True)


class Turn(NamedTuple):
    """A rate, and microseconds of CPU for each message."""

    rate: float
    client: float
    gateway: float
    server: float


class Contender:
    """A subclass says how to work() for a round, and what its client and gateway have cost so far."""

    def round(self):
        before = (*self.cpu_seconds(), server_cpu_seconds())
        messages, rate = self.work()
        after = (*self.cpu_seconds(), server_cpu_seconds())
        self.database.execute("VACUUM (SKIP_LOCKED)")
        return Turn(rate, *((end - start) / messages * 1e6 for start, end in zip(before, after)))


class Libpq(Contender):
    def __init__(self, options, batch):
        self.cycles = Cycles(options, "queue/sbmsg", batch)
        self.database = self.cycles.database

    def cpu_seconds(self):
        return finished_children_cpu_seconds(), 0

    def work(self):
        log = self.cycles.run()
        return log.cycles * self.cycles.batch, self.cycles.rate(log)

    def check(self):
        self.cycles.check()


class Node(Contender):
    """A process for each client, kept from round to round."""

    def __init__(self, options, programs, driver, batch):
        self.seconds = 0 if options.smoke else options.duration
        self.database = Database("queue/sbmsg/setup.sql")
        self.gateway = programs.enter_context(Gateway(self.database)) if driver == "sdk" else None
        address = self.gateway.connection_string() if self.gateway else self.database.name
        self.clients = [programs.enter_context(Client("cycles.js", driver, address, batch)) for _ in range(CLIENTS)]
        self.completed = 0
        self.run(0)
        self.run(0 if options.smoke else WARM_UP_SECONDS)

    def run(self, seconds):
        for client in self.clients:
            client.ask(seconds)
        messages = sum(client.answer() for client in self.clients)
        self.completed += messages
        return messages

    def cpu_seconds(self):
        return sum(client.cpu_seconds() for client in self.clients), self.gateway.cpu_seconds() if self.gateway else 0

    def work(self):
        start = time.monotonic()
        messages = self.run(self.seconds)
        return messages, messages / (time.monotonic() - start)

    def check(self):
        expect("messages left in storage", self.database.value("TABLE stored"), 0)
        expect("messages sent and completed, by the server's count",
               self.database.execute("SELECT sent_total, completed_total FROM sb.stats").fetchone(),
               (self.completed, self.completed))


def compare(options, report, batch, target):
    with ExitStack() as programs:
        contenders = {
            "SDK": Node(options, programs, "sdk", batch),
            "libpq": Libpq(options, batch),
            "Node.js with pg": Node(options, programs, "pg", batch),
        }
        settle()
        turns = take_turns(options.rounds, {name: contender.round for name, contender in contenders.items()},
                           show=lambda turn: number(turn.rate))
        for contender in contenders.values():
            contender.check()

    rates = {name: [turn.rate for turn in turns[name]] for name in turns}
    for peer, peer_target in ("libpq", target), ("Node.js with pg", None):
        report.compare("Messages completed a second", f"SDK and gateway, batch {batch}", rates["SDK"],
                       peer, rates[peer], peer_target)
    for name in turns:
        _, client, gateway, server = zip(*turns[name])
        report.add(("Microseconds of CPU a message", "Client", "Gateway", "Server"),
                   (f"{name}, batch {batch}", spread(client), spread(gateway) if name == "SDK" else "", spread(server)))


def measure_idle_links(report, links, connections):
    database = Database("queue/sbmsg/setup.sql")
    database.execute("SELECT sb.create_queue('idle' || n) FROM generate_series(1, %s::int) n", (links,))

    def send_to_each():
        database.execute("SELECT sb.send('idle' || n, 'x') FROM generate_series(1, %s::int) n", (links,))

    def wait_for_each():
        wait_until("each link has completed its message", lambda: database.value("TABLE stored") == 0)

    send_to_each()
    with Gateway(database) as gateway, Client("idle.js", gateway.connection_string(), links, connections) as client:
        client.ask()
        expect("links", client.answer(), links)
        wait_for_each()
        resident = gateway.resident_mib()

        # The links were all still there.
        send_to_each()
        wait_for_each()

    report.add(("The gateway's resident memory", "MiB", "Target"),
               (f"{links:,} idle links on {connections:,} connection{'s' * (connections > 1)}",
                number(resident), MEMORY_TARGET.verdict(resident)))


def gateway(options, report):
    """the Azure SDK through the gateway, and the memory of 1,000 idle links"""
    compare(options, report, 1, None)
    compare(options, report, 100, Target(0.5))

    links = sized(options, 1000)
    for connections in 1, links:
        measure_idle_links(report, links, connections)
