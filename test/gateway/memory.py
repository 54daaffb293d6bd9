"""--max-memory: what many clients together can make the gateway hold.  Each gateway here has a cap on its memory."""

import contextlib
import os
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import support
from support.client import ClientTest, data_message

MIB = 2**20
SIZE = 20 * MIB
CLIENTS = 12
BUSY = "com.microsoft:server-busy"


class Budget(ClientTest):
    def setUp(self):
        # The sanitizer would keep what is freed.
        with mock.patch.dict(os.environ, ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"):
            self.gateway = self.start_gateway("--max-memory", "32")
        self.bystander = self.connect()
        self.assert_served(self.bystander)
        self.baseline = self.status("VmHWM")
        cap = self.status("VmData") + 400 * MIB
        resource.prlimit(self.gateway.process.pid, resource.RLIMIT_DATA, (cap, cap))

    def tearDown(self):
        """The manual's bound is the budget, and six times the largest message."""
        self.assert_served(self.bystander)
        self.assertLess(self.status("VmHWM") - self.baseline, 32 * MIB + 6 * SIZE)

    def status(self, name):
        text = Path(f"/proc/{self.gateway.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s*(\d+) kB", text)[1]) * 1024

    def await_log(self, text):
        support.until(lambda: text in self.gateway.log)

    def waiting_readers(self):
        queue = self.queue_with()
        self.db.rows("SELECT count(sb.send(%s, repeat('x', %s))) FROM generate_series(1, %s)", queue, SIZE, CLIENTS)
        receivers = [self.connect().receiver(queue) for _ in range(CLIENTS)]
        for receiver in receivers:
            receiver.flow(1)
        self.await_log("receivers must wait for memory")
        return queue, receivers

    def test_readers_take_turns(self):
        _, receivers = self.waiting_readers()
        with ThreadPoolExecutor(CLIENTS) as pool:
            sizes = list(pool.map(lambda receiver: len(receiver.next_delivery().message.body), receivers))
        self.assertEqual(sizes, [SIZE] * CLIENTS)

    def test_a_stalled_reader_is_closed_and_its_message_released(self):
        queue, receivers = self.waiting_readers()
        self.await_log("closing the connection: The gateway is short of memory")
        for receiver in receivers:
            receiver.client.close()
        support.until(lambda: self.stored(queue, "state, delivery_count") == [("active", 0)] * CLIENTS)

    def test_readers_that_wait_leave_a_connection_to_the_rest(self):
        other = self.queue_with()
        sender = self.bystander.sender(other)
        _, receivers = self.waiting_readers()
        sender.send(b"passes")
        self.assertNotIn("closing the connection", self.gateway.log)
        for receiver in receivers:
            receiver.client.close()

    def test_replies_that_are_not_taken_count(self):
        queue = self.queue_with(*["x" * 1000000] * 4)
        address = f"{queue}/$management"
        peek = {"from-sequence-number": 0, "message-count": 4}
        clients = [self.connect() for _ in range(CLIENTS)]
        links = [client.links_to(address)[0] for client in clients]
        for client, link in zip(clients * 8, links * 8):
            link.post(client.request_message(address, peek, operation="com.microsoft:peek-message").encode(),
                      settled=True)
        self.await_log("closing the connection: The gateway is short of memory")
        for client in clients:
            client.close()

    def test_senders_take_turns(self):
        queue = self.queue_with()
        senders = [self.connect().sender(queue) for _ in range(CLIENTS)]
        message = data_message(b"x" * SIZE)
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda sender: sender.outcome(sender.post(message, frame_size=60000)), senders))
        self.assertEqual(self.stored(queue, "octet_length(body)"), [SIZE] * CLIENTS)
        self.assertIn("senders must wait for memory", self.gateway.log)

    def test_a_sender_that_stalls_amid_a_message_is_closed(self):
        queue = self.queue_with()
        stalling = self.connect().sender(queue)
        stalling.begin_delivery(b"", more=True)
        for _ in range(SIZE // 60000):
            stalling.transfer(b"x" * 60000, more=True)
        stalling.client.catch_up()

        # What is small needs no room, so neither a login nor this send waits.
        self.connect().sender(queue).send(b"passes")
        self.assertNotIn("must wait for memory", self.gateway.log)

        self.bystander.sender(queue).send(b"x" * 50000)
        with self.refused(BUSY, "short of memory"), contextlib.closing(stalling.client):
            stalling.wait_for_refusal()
        self.assertEqual(self.stored(queue, "octet_length(body)"), [6, 50000])

    def test_a_peek_is_refused_while_there_is_no_room_for_its_reply(self):
        queue = self.queue_with("x" * SIZE)
        client = self.connect(window=0)
        client.receiver(queue).flow(1)
        peek = {"from-sequence-number": 0, "message-count": 1}
        support.until(lambda: self.stored(queue, "state") == ["locked"])
        other = self.queue_with()
        with self.refused(BUSY, "short of memory"):
            support.until(lambda: not self.bystander.manage(other, "peek-message", peek))
        self.bystander.sender(other).send(b"senders carry on")
        client.close()


support.main()
