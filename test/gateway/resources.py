"""What clients can cost the gateway and the database, and what stopping gives back."""

import contextlib
import os
import re
import select
import signal
import uuid
from pathlib import Path
from unittest import mock

from proton import uint

import support
from support.client import WIDE_WINDOW, ClientTest, Refused, data_message
from support.frames import frame

MIB = 2**20

# Each client here offers the gateway several times as much to hold.
MEMORY_BOUND = 64 * MIB

BACKENDS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sbmsg-amqp'"
IDLE_FOR = f"max(state_change) < clock_timestamp() - %s::interval AND bool_and(state = 'idle') {BACKENDS}"


class BacklogTest(ClientTest):
    def backlog(self, count, size):
        queue = self.queue_with()
        self.db.rows("SELECT count(sb.send(%s, repeat('x', %s))) FROM generate_series(1, %s)", queue, size, count)
        return queue

    def locked(self, queue):
        return self.stored(queue, "state").count("locked")

    def await_standstill(self, gateway, queue):
        """Until another client has been served many times with no more of the queue taken."""
        bystander = self.connect(gateway=gateway)

        def stands_still():
            before = self.locked(queue)
            for _ in range(10):
                self.assert_served(bystander)
            return self.locked(queue) == before and before

        return support.until(stands_still)


class Memory(BacklogTest):
    def setUp(self):
        # The sanitizer would keep what is freed.
        with mock.patch.dict(os.environ, ASAN_OPTIONS=os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"):
            self.gateway = self.start_gateway("--max-message-size", str(4 * MIB))
        self.bystander = self.connect()
        self.assert_served(self.bystander)
        self.baseline = self.peak()

    def tearDown(self):
        self.assert_served(self.bystander)
        print("GROWTH", self.id(), (self.peak() - self.baseline) // MIB)
        self.assertLess(self.peak() - self.baseline, MEMORY_BOUND)

    def peak(self):
        status = Path(f"/proc/{self.gateway.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024

    def flood(self, client, pieces):
        """Write without reading, until the gateway reads no more, hangs up or has taken it all."""
        client.socket.setblocking(False)
        with contextlib.suppress(ConnectionError):
            for piece in pieces:
                while piece:
                    if not select.select([], [client.socket], [], 0.5)[1]:
                        return
                    piece = piece[client.socket.send(piece):]

    def test_huge_credit_and_no_reading(self):
        queue = self.backlog(800, MIB // 4)
        receiver = self.connect().receiver(queue)
        receiver.flow(2**31 - 1)
        taken = self.await_standstill(self.gateway, queue)
        self.assertLess(taken, 200)

        # It goes on when the client does.
        for _ in range(taken + 20):
            self.assertEqual(len(receiver.next_delivery().message.body), MIB // 4)

    def test_many_links_and_no_reading(self):
        queue = self.backlog(800, MIB // 4)
        client = self.connect()
        for receiver in [client.receiver(queue) for _ in range(100)]:
            receiver.flow(1000)
        self.await_standstill(self.gateway, queue)

    def test_huge_credit_and_a_shut_session_window(self):
        queue = self.backlog(800, MIB // 4)
        client = self.connect(window=1)
        receiver = client.receiver(queue)
        receiver.flow(2**31 - 1)
        taken = self.await_standstill(self.gateway, queue)
        self.assertLess(taken, 200)

        client.window = WIDE_WINDOW
        client.write(client.flow_frame())
        for _ in range(taken + 20):
            self.assertEqual(len(receiver.next_delivery().message.body), MIB // 4)

    def flood_with_peeks(self, reply_credit):
        address = f"{self.backlog(16, MIB // 4)}/$management"
        client = self.connect()
        requests, replies = client.links_to(address)
        replies.flow(reply_credit)
        peek = client.request_message(address, {"from-sequence-number": 0, "message-count": 100},
                                      operation="com.microsoft:peek-message").encode()
        requests.post(peek, settled=True)
        self.flood(client, (frame("transfer", handle=requests.handle, delivery_id=uint(number), delivery_tag=b"%d" % number,
                                  settled=True, payload=peek) for number in range(1, requests.credit_limit)))
        self.db.until(IDLE_FOR, "0.5 s")

    def test_requests_whose_replies_are_not_read(self):
        self.flood_with_peeks(2**31 - 1)

    def test_requests_whose_replies_get_no_credit(self):
        self.flood_with_peeks(0)

    def test_flow_frames_whose_echoes_are_not_read(self):
        client = self.connect()
        receiver = client.receiver(self.queue_with())
        echo = client.flow_frame(handle=receiver.handle, delivery_count=uint(0), link_credit=uint(0), echo=True, drain=True)
        self.flood(client, [echo * 1000] * 300)

    def test_links_that_come_and_go_unread(self):
        client = self.connect_anonymously()
        attach = frame("attach", name="n" * 10000, handle=uint(0), role=True)
        self.flood(client, [attach + frame("detach", handle=uint(0), closed=True)] * 20000)

    def test_unfinished_messages_on_many_links(self):
        client = self.connect()
        queue = self.queue_with()
        senders = [client.sender(queue) for _ in range(60)]
        for sender in senders:
            sender.begin_delivery(b"", more=True)
        self.flood(client, (frame("transfer", handle=sender.handle, more=True, payload=b"x" * 60000) * 60 for sender in senders))

    def test_sends_that_the_database_does_not_take(self):
        client = self.connect()
        queue = self.queue_with()
        sender = client.sender(queue)
        sender.send(b"x")
        message = data_message(b"x" * 60000)
        with self.db.connect() as blocker, blocker.transaction():
            blocker.execute("LOCK sb.stored_message")
            self.flood(client, (frame("transfer", handle=sender.handle, delivery_id=uint(number), delivery_tag=b"%d" % number,
                                      payload=message) for number in range(1, 4000)))


class Stopping(BacklogTest):
    def setUp(self):
        self.gateway = self.start_gateway()

    def read_all(self, receiver):
        """The deliveries that reach the client before its connection ends."""
        deliveries = []
        with contextlib.suppress(Refused, ConnectionError):
            while True:
                deliveries.append(receiver.next_delivery())
        return deliveries

    def test_messages_that_the_window_kept_back_are_released(self):
        queue = self.backlog(20, 10)
        receiver = self.connect(window=3).receiver(queue)
        receiver.flow(20)
        delivered = [receiver.next_delivery() for _ in range(3)]
        self.gateway.stop()
        self.assertEqual(self.read_all(receiver), [])
        self.assertEqual(self.stored(queue, "state, delivery_count"), [("locked", 1)] * 3 + [("active", 0)] * 17)

        # The client's own locks are good elsewhere.
        for delivery in delivered:
            self.db.call("complete", lock_token=uuid.UUID(bytes_le=delivery.tag))

    def test_a_receive_in_progress_is_released(self):
        queue = self.backlog(5, 10)
        receiver = self.connect().receiver(queue)
        with self.db.connect() as blocker, blocker.transaction():
            blocker.execute("LOCK sb.stored_message")
            receiver.flow(5)
            self.db.until(f"bool_or(wait_event_type = 'Lock') {BACKENDS}")
            self.gateway.process.send_signal(signal.SIGTERM)
            support.until(lambda: "stopping" in self.gateway.log)
        delivered = self.read_all(receiver)
        self.assertEqual(self.gateway.process.wait(support.PATIENCE), 0)
        self.assertEqual(self.locked(queue), len(delivered))
        self.assertEqual(len(self.stored(queue)), 5)

    def test_sessions_are_unlocked(self):
        queue = self.queue_with(requires_session=True)
        self.db.call("send", entity=queue, body="x", session_id="a")
        self.connect().receiver(queue, session="a").receive()
        self.gateway.stop()
        self.assertEqual(self.db.rows("SELECT session_id FROM sb.accept_session(%s)", queue), [("a",)])

    def test_a_client_that_does_not_read_cannot_hold_it_up(self):
        queue = self.backlog(200, MIB // 4)
        self.connect().receiver(queue).flow(200)
        self.await_standstill(self.gateway, queue)
        self.gateway.stop()
        self.assertEqual(len(self.stored(queue, "state")), 200)


class Database(ClientTest):
    gateway_arguments = ("--pool-size", "2")

    def test_waiting_receivers_cost_no_queries(self):
        queues = [self.queue_with() for _ in range(5)]
        sessions = self.queue_with(requires_session=True)
        client = self.connect()
        receivers = [client.receiver(queue) for queue in queues] + [client.receiver(sessions, session="a")]
        for receiver in receivers:
            receiver.flow(10)
        self.db.until(IDLE_FOR, "3 s")

        for queue, receiver in zip(queues + [sessions], receivers):
            self.db.call("send", entity=queue, body=queue, session_id="a")
            self.assertEqual(receiver.next_delivery().message.body, queue.encode())

    def test_many_clients_share_the_same_few_connections(self):
        queue = self.queue_with()
        clients = [self.connect() for _ in range(100)]
        links = [(client.sender(queue), client.receiver(queue)) for client in clients]
        backends = self.db.rows(f"SELECT pid {BACKENDS} ORDER BY pid")

        for sender, receiver in links:
            receiver.flow(1)
            sender.post(data_message(b"x"))
        for _, receiver in links:
            receiver.settle(receiver.next_delivery())
        self.assertEqual(self.stored(queue), [])
        self.assertEqual(len(backends), 3)
        self.assertEqual(self.db.rows(f"SELECT pid {BACKENDS} ORDER BY pid"), backends)


support.main()
