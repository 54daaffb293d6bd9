"""Receive-and-delete deletes a message only as it goes into the client's socket, and never delivers one twice."""

import contextlib
import socket

from proton import Array, Data, Message, UNDESCRIBED, symbol, ubyte

import support
from support.client import WIDE_WINDOW, ClientTest, Refused
from support.frames import frame

MIB = 2**20

# More than the two sockets between the gateway and a client can hold.
BACKLOG = 12 * MIB


def receive_all(receiver):
    """The bodies of the whole messages that come before the end of the connection."""
    bodies = []
    with contextlib.suppress(ConnectionError, Refused):
        while True:
            bodies.append(receiver.next_delivery().message.body)
    return bodies


class DeletingTest(ClientTest):
    def numbered_queue(self, count, size, **settings):
        queue = self.queue_with(**settings)
        self.db.rows("SELECT count(sb.send(%s, rpad(n::text, %s))) FROM generate_series(1, %s) n", queue, size, count)
        return queue

    def stall(self, queue, gateway=None):
        """A receiver that reads nothing, once the gateway holds messages for which its socket has no room."""
        receiver = self.connect(gateway=gateway).receiver(queue, deleting=True)
        receiver.flow(10**6)

        # Nothing is waiting for the database, and yet some messages stay locked.
        def is_stalled():
            before = self.stored(queue, "sequence_number, state")
            self.assert_served(self.connect(gateway=gateway))
            after = self.stored(queue, "sequence_number, state")
            return before == after and any(state == "locked" for _, state in after)

        support.until(is_stalled)
        return receiver

    def assert_each_is_in_one_place(self, count, received, queue):
        numbers = [int(body) for body in received] + self.stored(queue, "btrim(body)::integer")
        self.assertEqual(numbers, list(range(1, count + 1)))

    def await_released(self, queue):
        support.until(lambda: set(self.stored(queue, "state, delivery_count")) == {("active", 0)})


class Stalling(DeletingTest):
    def test_a_killed_gateway_loses_nothing_that_it_had_not_sent(self):
        for count in 1, 400:
            queue, gateway = self.numbered_queue(count, BACKLOG // count), support.Gateway(self.db)
            with gateway.process, gateway.output:
                try:
                    receiver = self.stall(queue, gateway)
                finally:
                    gateway.process.kill()
            self.assert_each_is_in_one_place(count, receive_all(receiver), queue)

    def test_a_lost_connection_gives_back_what_was_not_sent(self):
        for count in 1, 400:
            queue = self.numbered_queue(count, BACKLOG // count)
            receiver = self.stall(queue)
            left = len(self.stored(queue, "state"))
            receiver.client.close()
            self.await_released(queue)
            self.assertEqual(len(self.stored(queue, "state")), left)

    def test_a_client_that_is_closed_for_memory_loses_nothing(self):
        gateway, queue = self.start_gateway("--max-memory", "16"), self.numbered_queue(1, BACKLOG)
        receiver = self.connect(gateway=gateway).receiver(queue, deleting=True)
        receiver.flow(1)
        receiver.client.socket.recv(1, socket.MSG_PEEK)
        waiting = self.connect(gateway=gateway).receiver(self.queue_with("waits"))
        waiting.flow(1)
        self.assertEqual(waiting.next_delivery().message.body, b"waits")
        self.assertIn("closing the connection: The gateway is short of memory", gateway.log)
        self.assertEqual(receive_all(receiver), [])
        self.await_released(queue)

    def test_a_client_that_goes_on_gets_everything_once_and_in_order(self):
        for count in 2, 400:
            queue = self.numbered_queue(count, BACKLOG // count)
            receiver = self.stall(queue)
            self.assertEqual([int(receiver.next_delivery().message.body) for _ in range(count)],
                             list(range(1, count + 1)))
            self.assertEqual(self.stored(queue, "state"), [])

    def take_from_gateway(self, queue):
        """Delete what the gateway has locked, as a receiver would whom it went to after a lapse."""
        taken = self.stored(queue, "btrim(body)::integer, state")
        self.db.call("purge", entity=queue, states=["locked"])
        return [number for number, state in taken if state == "locked"]

    def test_a_message_whose_lock_is_lost_is_not_sent(self):
        queue = self.numbered_queue(4000, BACKLOG // 4000)
        receiver = self.stall(queue)
        taken = self.take_from_gateway(queue)
        expected = [number for number in range(1, 4001) if number not in taken]
        self.assertEqual([int(receiver.next_delivery().message.body) for _ in expected], expected)

    def test_nor_is_the_rest_of_one_that_has_begun(self):
        queue = self.numbered_queue(1, BACKLOG)
        receiver = self.stall(queue)
        self.take_from_gateway(queue)
        with self.refused("com.microsoft:message-lock-lost", "not deleted"):
            receiver.next_delivery()


class Leaving(DeletingTest):
    def test_the_client_sees_no_lock(self):
        delivery = self.connect().receiver(self.queue_with("a"), deleting=True).receive()
        self.assertTrue(delivery.settled)
        self.assertFalse(delivery.message.instructions)
        self.assertNotIn(symbol("x-opt-locked-until"), delivery.message.annotations)
        self.assertEqual(delivery.message.delivery_count, 0)

    def test_what_is_received_after_a_drain_is_given_back(self):
        queue = self.queue_with("a", "b")
        receiver = self.connect().receiver(queue, deleting=True)
        with self.backends_stopped():
            receiver.flow(5)
            receiver.client.catch_up()
            receiver.flow(5, drain=True)
            self.assertEqual(receiver.expect("flow").link_credit, 0)
        receiver.detach()
        self.assertEqual(self.stored(queue, "state, delivery_count"), [("active", 0)] * 2)

    def test_what_is_received_after_a_detach_is_given_back(self):
        for session in None, "session":
            queue = self.queue_with(requires_session=bool(session))
            self.db.call("send", entity=queue, body="a", session_id=session)
            client = self.connect()
            receiver = client.receiver(queue, deleting=True, session=session)
            with self.backends_stopped():
                receiver.flow(5)
                client.catch_up()
                client.write(frame("detach", handle=receiver.handle, closed=True))
                client.catch_up()
            self.assertEqual(client.read_frame().kind, "detach")
            self.assertEqual(self.stored(queue, "state, delivery_count"), [("active", 0)])

    def test_a_window_that_shuts_amid_a_message_keeps_it_stored(self):
        queue, client = self.numbered_queue(1, MIB), self.connect(window=2)
        receiver = client.receiver(queue, deleting=True)
        receiver.flow(1)
        self.assertTrue(all(receiver.expect("transfer").more for _ in range(2)))
        receiver.detach()
        self.await_released(queue)

    def test_links_of_one_connection_take_turns(self):
        client = self.connect()
        queues = [self.numbered_queue(30, 100000) for _ in range(4)]
        receivers = [client.receiver(queue, deleting=number > 0) for number, queue in enumerate(queues)]
        for receiver in receivers:
            receiver.flow(30)
        for receiver in receivers:
            self.assertEqual([int(receiver.next_delivery().message.body) for _ in range(30)], list(range(1, 31)))
        self.assertEqual([len(self.stored(queue, "state")) for queue in queues], [30, 0, 0, 0])


class AmidTheDeletion(DeletingTest):
    @contextlib.contextmanager
    def deletion_under_way(self, queue):
        """Gives a receiver whose only message is being deleted, and will be when the block ends."""
        client = self.connect(window=1)
        receiver = client.receiver(queue, deleting=True)
        receiver.flow(1)
        self.assertTrue(receiver.expect("transfer").more)
        with self.backends_stopped():
            client.window = WIDE_WINDOW
            client.write(client.flow_frame())
            client.catch_up()
            client.catch_up()
            yield receiver

    def test_the_message_comes_before_the_answer_to_a_detach(self):
        queue = self.numbered_queue(1, 66000)
        with self.deletion_under_way(queue) as receiver:
            receiver.client.write(frame("detach", handle=receiver.handle, closed=True))
            receiver.client.catch_up()
        self.assertEqual([receiver.client.read_frame().kind for _ in range(2)], ["transfer", "detach"])
        self.assertEqual(self.stored(queue), [])

    def test_a_client_that_goes_just_then_is_logged(self):
        queue = self.numbered_queue(1, 66000)
        with self.deletion_under_way(queue) as receiver:
            receiver.client.socket.shutdown(socket.SHUT_WR)
            receiver.client.read_to_end()
        support.until(lambda: f'"{queue}", and missed 1 messages' in self.gateway.log)


class Deferred(DeletingTest):
    def ask_for_deferred(self, queue):
        """Returns the link for the reply, which has no credit."""
        numbers = [number for number, in self.db.rows("SELECT sb.defer(lock_token) FROM sb.receive(%s, 10)", queue)]
        client, address = self.connect(), f"{queue}/$management"
        requests, replies = client.links_to(address)
        body = {"sequence-numbers": Array(UNDESCRIBED, Data.LONG, *numbers), "receiver-settle-mode": ubyte(0)}
        request = client.request_message(address, body, operation="com.microsoft:receive-by-sequence-number")
        requests.post(request.encode(), settled=True)
        support.until(lambda: self.stored(queue, "state") == ["locked"] * len(numbers))
        return replies

    def test_they_are_deleted_when_the_reply_goes(self):
        queue = self.queue_with("a", "b")
        entries = self.ask_for_deferred(queue).receive().message.body["messages"]
        message = Message()
        message.decode(entries[1]["message"])
        self.assertEqual((message.body, message.instructions), (b"b", None))
        self.assertEqual(self.stored(queue), [])

    def test_a_reply_that_never_goes_leaves_them_deferred(self):
        queue = self.queue_with("a", "b")
        self.ask_for_deferred(queue).client.close()
        support.until(lambda: self.stored(queue, "state, delivery_count") == [("deferred", 1)] * 2)

    def test_one_lost_lock_keeps_the_rest(self):
        queue = self.queue_with("a", "b")
        replies = self.ask_for_deferred(queue)
        self.db.call("purge", entity=queue, states=["locked"], max_messages=1)
        with self.refused("com.microsoft:message-lock-lost"):
            replies.receive()
        self.assertEqual(self.stored(queue, "state"), ["deferred"])


support.main()
