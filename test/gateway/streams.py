"""What the gateway does to spare the database when messages stream through it, and what that must not change."""

import contextlib
import os
import re
from pathlib import Path

from proton import Message, symbol

import support
from support.client import ACCEPTED, UNAUTHORIZED, ClientTest, data_message
from support.frames import described, frame


def with_id(message_id, body):
    return Message(id=message_id, body=body, inferred=True).encode()


class StreamTest(ClientTest):
    # With one connection, whatever waits shares the next transaction.
    gateway_arguments = ("--pool-size", "1")

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        support.administer(f"ALTER ROLE {cls.db.gateway_user} SET log_statement = 'all'")

    def setUp(self):
        self.log_file = Path(os.environ["SBMSG_TEST_SERVER_LOG"])
        self.log_start = self.log_file.stat().st_size
        self.gateway = self.start_gateway(*self.gateway_arguments)

    def calls_of(self, function):
        """How many of the gateway's statements have called it during this case."""
        log = self.log_file.read_bytes()[self.log_start:].decode(errors="replace")
        return len(re.findall(rf"LOG:  execute .*\bsb\.{function}\(", log))


class Merging(StreamTest):
    @contextlib.contextmanager
    def together(self, *clients):
        """What the clients send within the block waits behind one send, and so runs as one group."""
        ahead = self.connect().sender(self.queue_with())
        with self.backends_stopped():
            number = ahead.post(data_message(b"ahead"))
            ahead.client.catch_up()
            yield
            for client in clients:
                client.catch_up()
        ahead.outcome(number)

    def post_together(self, queue, messages):
        sender = self.connect().sender(queue)
        with self.together(sender.client):
            return sender, [sender.post(message) for message in messages]

    def send_together(self, queue, messages):
        sender, numbers = self.post_together(queue, messages)
        for number in numbers:
            sender.outcome(number)

    def test_single_sends_share_a_statement_and_keep_their_order(self):
        queue, bodies = self.queue_with(), [f"message {number}" for number in range(100)]
        self.send_together(queue, [data_message(body.encode()) for body in bodies])
        self.assertEqual(self.stored(queue), bodies)
        self.assertEqual(self.calls_of("send"), 2)

    def test_each_message_is_stored_as_it_would_be_alone(self):
        messages = [message.encode() for message in (
            Message(id="bare"),
            Message(id="bytes", body=b"\xff\x00", inferred=True, durable=True, ttl=3600, group_id="session"),
            Message(id="empty", body=b"", inferred=True, subject="", properties={"count": 1, "name": "x"}),
            Message(id=7, body="text", correlation_id="c", address="to", reply_to="back", reply_to_group_id="group",
                    content_type="text/plain", annotations={symbol("x-opt-partition-key"): "key"}),
            Message(id="later", body=[1, 2], annotations={symbol("x-opt-scheduled-enqueue-time"): 4 * 10**12}),
            Message(id="last", body=b"plain", inferred=True))]
        merged, alone = self.queue_with(), self.queue_with()
        self.send_together(merged, messages)
        self.assertEqual(self.calls_of("send"), 2)
        sender = self.connect().sender(alone)
        for message in messages:
            sender.outcome(sender.post(message))

        columns = ("body, body_bytes, message_id, correlation_id, session_id, subject, content_type, to_address,"
                   " reply_to, reply_to_session_id, partition_key, properties, property_types, envelope, state,"
                   " scheduled_at, expires_at - enqueued_at")
        self.assertEqual(len(self.stored(merged)), len(messages))
        self.assertEqual(self.stored(merged, columns), self.stored(alone, columns))

    def test_an_error_fails_only_its_own_message(self):
        for bad in {0}, {3}, {7}, {2, 3, 6}:
            queue = self.queue_with(max_message_bytes=1024)
            bodies = ["x" * 2000 if number in bad else str(number) for number in range(8)]
            sender, numbers = self.post_together(queue, [data_message(body.encode()) for body in bodies])
            for position, number in enumerate(numbers):
                refusal = self.refused("amqp:link:message-size-exceeded")
                with refusal if position in bad else contextlib.nullcontext():
                    sender.outcome(number)
            self.assertEqual(self.stored(queue), [body for body in bodies if len(body) == 1])

    def test_duplicates_are_dropped(self):
        queue = self.queue_with(duplicate_window="1 hour")
        self.db.call("send", entity=queue, body="earlier", message_id="a")
        self.send_together(queue, [with_id(name, b"%d" % number) for number, name in enumerate("babcb")])
        self.assertEqual(self.stored(queue, "message_id, body"), [("a", "earlier"), ("b", "0"), ("c", "3")])
        self.assertEqual(self.calls_of("send"), 2)

    def test_a_wait_for_a_lock_keeps_the_order(self):
        queue = self.queue_with(duplicate_window="1 hour")
        with self.db.connect() as holder, holder.transaction(force_rollback=True):
            holder.execute("SELECT sb.send(%s, 'sql'::text, message_id => 'c')", (queue,))
            sender, numbers = self.post_together(queue, [with_id(name, b"amqp") for name in "abcde"])
            sender.outcome(numbers[1])
            self.assertEqual(self.stored(queue, "message_id"), ["a", "b"])
        for number in numbers:
            sender.outcome(number)
        self.assertEqual(self.stored(queue, "message_id"), list("abcde"))

    def test_each_send_goes_to_its_own_entity(self):
        client, queues = self.connect(), [self.queue_with(), self.queue_with()]
        senders = [client.sender(queue) for queue in queues]
        with self.together(client):
            sent = [(sender, sender.post(data_message(queue.encode())))
                    for sender, queue in zip(senders, queues) for _ in range(4)]
        for sender, number in sent:
            sender.outcome(number)
        self.assertEqual([self.stored(queue) for queue in queues], [[queue] * 4 for queue in queues])
        self.assertEqual(self.calls_of("send"), 3)

    def test_each_send_has_the_rights_of_its_own_token(self):
        queue, key = self.queue_with(), self.db.create_key("send")
        allowed, revoked = self.connect().sender(queue), self.connect(key).sender(queue)
        self.db.call("revoke", rights="send", role=key.role)
        with self.together(revoked.client):
            accepted = [allowed.post(data_message(b"allowed")) for _ in range(4)]
            allowed.client.catch_up()
            refused = [revoked.post(data_message(b"revoked")) for _ in range(4)]
        for number in accepted:
            allowed.outcome(number)
        for number in refused:
            with self.refused(UNAUTHORIZED):
                revoked.outcome(number)
        self.assertEqual(self.stored(queue), ["allowed"] * 4)


class Receiving(StreamTest):
    def test_completions_that_await_no_answer_are_made(self):
        queue = self.queue_with("a", "b", "c")
        receiver = self.connect().receiver(queue)

        def accept():
            receiver.client.write(frame("disposition", role=True, first=receiver.receive().id, settled=True,
                                        state=described(ACCEPTED, [])))

        accept()
        support.until(lambda: self.stored(queue) == ["b", "c"])
        accept()
        receiver.detach()
        self.assertEqual(self.stored(queue), ["c"])

    def test_what_a_short_receive_leaves_behind_follows(self):
        """A message whose receive was rolled back comes alone."""
        queue = self.queue_with("a", "b", "c")
        with self.db.connect() as other, other.transaction(force_rollback=True):
            other.execute("SELECT FROM sb.receive(%s, 3)", (queue,))
        receiver = self.connect().receiver(queue)
        self.await_listening()
        receiver.flow(10)
        self.assertEqual(sorted(receiver.next_delivery().message.body for _ in range(3)), [b"a", b"b", b"c"])

    def test_others_messages_arrive_during_a_stream_and_after_it(self):
        queue, client = self.queue_with(), self.connect()
        sender, receiver = client.sender(queue), client.receiver(queue)
        self.await_listening()
        receiver.flow(10**6)

        # A machine that is too busy to make a stream must still pass every message on.
        for _ in range(200):
            sender.send(b"streamed")
            self.assertEqual(receiver.next_delivery().message.body, b"streamed")
        self.db.call("send", entity=queue, body="during")
        self.assertEqual(receiver.next_delivery().message.body, b"during")

        # The receiver counts as a waiter only while the gateway listens.
        self.db.until("waiters = 1 FROM sb.stats WHERE entity = %s", queue)
        self.db.call("send", entity=queue, body="after")
        self.assertEqual(receiver.next_delivery().message.body, b"after")


support.main()
