"""A receive-and-delete receiver reads a stream, which moves only as a message goes into the client's socket."""

import contextlib
import socket

import support
from support.client import ClientTest, Link, Refused

# More than the two sockets between the gateway and a client can hold.
BACKLOG = 12 * 2**20


def take(receiver: Link, count: int) -> list[int]:
    return [int(receiver.next_delivery().message.body) for _ in range(count)]


class Streams(ClientTest):
    def stream_with(self, count: int = 0, size: int = 8, **settings: object) -> str:
        self.topic = self.db.rows("SELECT sb.create_topic('t' || md5(random()::text))")[0][0]
        self.db.call("create_subscription", topic=self.topic, name="s", stream=True, **settings)
        self.db.rows("SELECT count(sb.send(%s, rpad(n::text, %s))) FROM generate_series(1, %s) n",
                     self.topic, size, count)
        return f"{self.topic}/subscriptions/s"

    def unread(self, stream: str) -> list[int]:
        return [row[0] for row in self.db.rows("SELECT btrim(body)::integer FROM sb.peek(%s, 10000)", stream)]

    def stall(self, stream: str, gateway: support.Gateway | None = None) -> Link:
        """A receiver that reads nothing, once the gateway has filled its socket."""
        receiver = self.connect(gateway=gateway).receiver(stream, deleting=True)
        receiver.flow(10**6)
        receiver.client.socket.recv(1, socket.MSG_PEEK)

        def is_stalled() -> bool:
            before = self.unread(stream)
            self.assert_served(self.connect(gateway=gateway))
            return before == self.unread(stream)

        support.until(is_stalled)
        return receiver

    def test_it_gets_what_its_credit_allows_and_then_what_is_sent_later(self) -> None:
        stream = self.stream_with(3)
        receiver = self.connect().receiver(stream, deleting=True)
        receiver.flow(2)
        self.assertEqual(take(receiver, 2), [1, 2])
        self.assertEqual(self.unread(stream), [3])
        receiver.flow(5)
        self.assertEqual(take(receiver, 1), [3])
        self.db.call("send", entity=self.topic, body="4")
        self.assertEqual(take(receiver, 1), [4])
        self.assertEqual(self.unread(stream), [])

    def test_a_receiver_that_locks_is_refused(self) -> None:
        receiver = self.connect().receiver(self.stream_with(1))
        receiver.flow(1)
        with self.refused("amqp:not-allowed", "stream"):
            receiver.next_delivery()

    def test_its_rate_is_kept_to(self) -> None:
        stream = self.stream_with(30, max_rate=20)
        receiver = self.connect().receiver(stream, deleting=True)
        receiver.flow(30)
        self.assertEqual(take(receiver, 30), list(range(1, 31)))

    def test_a_killed_gateway_loses_nothing_that_it_had_not_sent(self) -> None:
        stream, gateway = self.stream_with(400, BACKLOG // 400), support.Gateway(self.db)
        with gateway.process, gateway.output:
            try:
                receiver = self.stall(stream, gateway)
            finally:
                gateway.process.kill()
        received: list[int] = []
        with contextlib.suppress(ConnectionError, Refused):
            while True:
                received += take(receiver, 1)
        self.assertLess(len(received), 400)
        self.assertEqual(received + self.unread(stream), list(range(1, 401)))

    def test_what_another_reader_takes_meanwhile_is_not_sent(self) -> None:
        stream = self.stream_with(2000, BACKLOG // 2000)
        receiver = self.stall(stream)
        taken = [row[0] for row in self.db.rows(
            "SELECT btrim(body)::integer FROM sb.receive(%s, 7, mode => 'receive_and_delete')", stream)]
        expected = [number for number in range(1, 2001) if number not in taken]
        self.assertEqual(len(taken), 7)
        self.assertEqual(take(receiver, len(expected)), expected)

    def test_another_receiver_gets_the_message_that_one_is_stalled_on(self) -> None:
        stream = self.stream_with(1, BACKLOG)
        stalled = self.stall(stream)
        other = self.connect().receiver(stream, deleting=True)
        other.flow(1)
        self.assertEqual(take(other, 1), [1])
        with self.refused("com.microsoft:message-lock-lost", "did not get it"):
            stalled.next_delivery()


support.main()
