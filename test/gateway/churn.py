"""Clients that act at random and never wait, while the database stalls and drops the gateway's connections.
And random transactions, while the gateway or the database is killed."""

import contextlib
import itertools
import os
import queue
import random
import socket
import threading
import time
from types import SimpleNamespace

from proton import Message, ubyte, uint

import support
from support.client import (ACCEPTED, MODIFIED, REJECTED, RELEASED, SESSION_FILTER, SOURCE, TARGET, WIDE_WINDOW,
                            ClientTest, Refused)
from support.frames import described, frame
from support.transaction import ROLLED_BACK, Transaction, lock_tokens, open_coordinator, to_schedule

SEED = int(os.environ.get("SBMSG_TEST_SEED", 1))
ROUNDS = 300 if os.environ.get("SBMSG_TEST_LONG") else 20


class Actor:
    """A connection, whose frames a thread reads.  It tells the record what was promised."""

    def __init__(self, client, record, dice):
        self.client, self.record, self.dice = client, record, dice
        self.arrivals = queue.SimpleQueue()
        self.reader = threading.Thread(target=self.read)
        self.reader.start()
        self.attaching, self.open_links = {}, {}  # by name, and by the gateway's handle
        self.sent, self.unsettled, self.completing = {}, {}, {}  # bodies, by delivery id

    def read(self):
        with contextlib.suppress(OSError):
            while True:
                self.arrivals.put(self.client.read_frame())

    def take_arrivals(self):
        while not self.arrivals.empty():
            new = self.arrivals.get()
            link = self.open_links.get(getattr(new, "handle", None))
            if new.kind == "attach":
                self.open_links[new.handle] = self.attaching.pop(new.name)
            elif new.kind == "detach":
                del self.open_links[new.handle]
            elif new.kind == "transfer":
                self.take_transfer(link, new)
            elif new.kind == "flow" and link and link.receives:
                link.count = new.delivery_count
            elif new.kind == "disposition" and new.state and new.state.descriptor == ACCEPTED:
                asked = self.sent if new.role else self.completing
                done = self.record.sent if new.role else self.record.completed
                done.update(asked[n] for n in range(new.first, (new.last or new.first) + 1) if n in asked)

    def take_transfer(self, link, transfer):
        self.client.frames_received += 1
        link.count += 1
        if not transfer.settled:
            message = Message()
            message.decode(transfer.payload)
            self.unsettled[transfer.delivery_id] = bytes(message.body).decode()

    def choose_link(self, **wanted):
        links = [link for link in self.open_links.values() if wanted.items() <= vars(link).items() and not link.left]
        return self.dice.choice(links) if links else None

    def attach(self):
        address = self.dice.choice(self.record.addresses)
        link = SimpleNamespace(address=address, handle=uint(next(self.client.handles)), count=0, left=False,
                               receives=self.dice.random() < 0.6)
        name = f"link{int(link.handle)}"
        filters = {SESSION_FILTER: self.dice.choice([None, "a", "b"])} if address == "sessions" else None
        self.attaching[name] = link
        self.client.write(frame("attach", name=name, handle=link.handle, role=link.receives,
                                snd_settle_mode=ubyte(address == "scratch" and self.dice.random() < 0.5),
                                source=described(SOURCE, [address] + [None] * 6 + [filters]),
                                target=described(TARGET, [address]), initial_delivery_count=uint(0)))

    def detach(self):
        if link := self.choose_link():
            link.left = True
            self.client.write(frame("detach", handle=link.handle, closed=self.dice.random() < 0.8))

    def send(self):
        if not (link := self.choose_link(receives=False)):
            return
        number = next(self.client.delivery_ids)
        body = f"{self.client.socket.getsockname()[1]}.{int(link.handle)} {next(self.record.serial)}"
        message = Message(body=body.encode(), inferred=True, group_id=self.dice.choice(["a", "b"] * 5 + [None]))
        if "$" in link.address:
            message.properties = {"operation": "com.microsoft:peek-message"}
            message.body = {"from-sequence-number": 0, "message-count": 1}
        elif link.address != "scratch":
            self.sent[number] = body
        self.client.write(frame("transfer", handle=link.handle, delivery_id=uint(number), delivery_tag=b"%d" % number,
                                payload=message.encode()))
        self.client.frames_sent += 1

    def give_credit(self):
        if link := self.choose_link(receives=True):
            self.client.window = self.dice.choice([0, 1] + [WIDE_WINDOW] * 4)
            self.client.write(self.client.flow_frame(handle=link.handle, delivery_count=uint(link.count),
                                                     link_credit=uint(self.dice.choice([0, 1, 3, 20])),
                                                     drain=self.dice.random() < 0.3))

    def settle(self):
        if not self.unsettled:
            return
        number = self.dice.choice(list(self.unsettled))
        body = self.unsettled.pop(number)
        outcome = self.dice.choice([ACCEPTED, ACCEPTED, RELEASED, MODIFIED, REJECTED])
        if outcome == ACCEPTED:
            self.completing[number] = body
            self.record.may_be_gone.add(body)
        self.client.write(frame("disposition", role=True, first=number, state=described(outcome, [])))

    def act(self):
        self.take_arrivals()
        actions = {self.attach: 3, self.detach: 1, self.send: 8, self.give_credit: 5, self.settle: 8}
        self.dice.choices(list(actions), actions.values())[0]()

    def leave(self):
        last_words = self.dice.choice([b"", frame("close"), frame("end") + frame("close")])
        self.client.write(last_words)
        if not last_words:
            self.client.socket.shutdown(socket.SHUT_RDWR)
        self.reader.join()
        self.take_arrivals()


class Churn(ClientTest):
    gateway_arguments = ("--pool-size", "2")

    def setUp(self):
        self.dice = random.Random(SEED)
        self.record = SimpleNamespace(addresses=["plain", "plain", "sessions", "scratch", "plain/$management"],
                                      serial=itertools.count(), sent=set(), completed=set(), may_be_gone=set())
        for name in "plain", "sessions", "scratch":
            self.db.call("create_queue", name=name, requires_session=name == "sessions")

    def new_actor(self):
        client = self.connect_anonymously()
        support.until(lambda: self.authorized(client))
        for link in client.request_links["$cbs"]:
            link.detach()
        self.addCleanup(self.hang_up, client)
        return Actor(client, self.record, self.dice)

    def authorized(self, client):
        """A connection to the database may be lost with the token on it."""
        with contextlib.suppress(Refused):
            return client.authorize(self.key)

    def hang_up(self, client):
        with contextlib.suppress(OSError):
            client.socket.shutdown(socket.SHUT_RDWR)

    def disturb(self):
        if self.dice.random() < 0.5:
            self.db.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s",
                         self.db.gateway_user)
        else:
            self.db.call("drop_entity", entity="scratch")
            self.db.call("create_queue", name="scratch")

    def act(self, actors, times):
        for _ in range(times):
            self.dice.choice(actors).act()

    def test_what_was_acknowledged_holds(self):
        actors = [self.new_actor() for _ in range(4)]
        for round_number in itertools.count():
            if round_number >= ROUNDS and len(self.record.completed) >= ROUNDS:
                break
            self.act(actors, 150)
            with self.messages_blocked():
                self.act(actors, 50)
            self.act(actors, 20)
            actors.pop(self.dice.randrange(len(actors))).leave()
            self.act(actors, 20)
            self.disturb()
            actors.append(self.new_actor())
        self.gateway.stop()
        for actor in actors:
            actor.reader.join()
            actor.take_arrivals()

        rows = self.db.rows("SELECT body FROM sb.messages WHERE entity NOT LIKE 'scratch%' ORDER BY sequence_number")
        stored = [body for body, in rows]
        self.assertEqual(len(stored), len(set(stored)))
        self.assertEqual(self.record.sent - self.record.may_be_gone - set(stored), set())
        self.assertEqual(self.record.completed & set(stored), set())
        latest = {}
        for link, serial in map(str.split, stored):
            self.assertGreater(int(serial), latest.get(link, -1))
            latest[link] = int(serial)


class Kills(ClientTest):
    """Each transaction takes messages from one queue, and says in others, with its own name, that it has."""

    OUTPUTS = "left", "right", "later"

    def setUp(self):
        self.dice = random.Random(SEED)
        self.plans = []
        self.supplied = set()
        for name in "input", *self.OUTPUTS:
            self.db.call("create_queue", name=name, lock_duration="1 hour", max_delivery_count=1_000_000)
        self.db.connection.execute("CHECKPOINT")  # or recovery warns of the database that the last class dropped

    def supply(self):
        bodies = [f"input {len(self.supplied) + n}" for n in range(20)]
        self.db.rows("SELECT sb.send_batch('input', %s::text[])", bodies)
        self.supplied.update(bodies)

    def try_to_prepare(self):
        """It fails if it meets a connection to the database that the last fault has ended."""
        self.supply()
        with contextlib.suppress(Refused):
            client = self.connect()
            links = SimpleNamespace(coordinator=open_coordinator(client), input=client.receiver("input"),
                                    left=client.sender("left"), right=client.sender("right"))
            return links, self.prepare(links)

    def take_input(self, links, plan):
        delivery, transaction = links.input.receive(), plan.transaction
        plan.taken.add(bytes(delivery.message.body).decode())
        self.dice.choice([
            lambda: transaction.settle(links.input, delivery),
            lambda: transaction.acknowledge(delivery),
            lambda: transaction.manage("input", "update-disposition",
                                       {"disposition-status": "completed", "lock-tokens": lock_tokens(delivery)}),
        ])()

    def make_output(self, links, plan):
        entity, body = self.dice.choice(self.OUTPUTS), f"{plan.name}.{len(plan.made)}"
        plan.made.add(body)
        if entity == "later":
            plan.transaction.manage(entity, "schedule-message", to_schedule(body.encode()))
        else:
            plan.transaction.send(getattr(links, entity), body.encode())

    def prepare(self, links):
        """Do the work of a few transactions, interleaved."""
        plans = [SimpleNamespace(name=len(self.plans) + n, transaction=Transaction(links.coordinator), taken=set(),
                                 made=set(), may_commit=False, must_commit=False) for n in range(4)]
        self.plans += plans
        steps = [(step, plan) for plan in plans for step in
                 [self.take_input] * self.dice.randint(1, 3) + [self.make_output] * self.dice.randint(1, 12)]
        for step, plan in self.dice.sample(steps, len(steps)):
            step(links, plan)
        return plans

    def end_backends(self):
        self.db.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", self.db.gateway_user)

    def play_round(self, fault):
        links, plans = support.until(self.try_to_prepare)
        discharges = []
        for plan in plans[:self.dice.randint(2, len(plans))]:
            plan.may_commit = self.dice.random() < 0.85
            discharges.append((plan, plan.transaction.post_discharge(fail=not plan.may_commit)))
            time.sleep(self.dice.random() * 0.002)  # this only picks the point of the kill
        fault()

        for plan, discharge in discharges:
            try:
                links.coordinator.outcome(discharge)
                plan.must_commit = plan.may_commit
            except Refused as refusal:
                plan.may_commit &= refusal.condition != ROLLED_BACK
            except ConnectionError:
                break
        links.coordinator.client.close()

    def check(self):
        rows = self.db.rows("SELECT body FROM sb.messages")
        stored = {body for body, in rows}
        self.assertEqual(len(stored), len(rows))
        taken = []
        for plan in self.plans:
            has_committed = bool(plan.made & stored)
            self.assertTrue(plan.must_commit <= has_committed <= plan.may_commit, plan)
            if has_committed:
                self.assertEqual(plan.made - stored, set(), plan)
                taken += plan.taken
        self.assertCountEqual(taken, self.supplied - stored)

    def test_no_kill_leaves_half_a_transaction(self):
        faults = [self.gateway.kill_and_restart] * 4 + [self.end_backends] * 3 + [self.db.crash, lambda: None]
        for _ in range(ROUNDS // 20):
            for fault in self.dice.sample(faults, len(faults)):
                self.play_round(fault)
                self.check()


support.main()
