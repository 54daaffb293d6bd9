"""Clients other than the JavaScript SDK: Qpid Proton, and the corners of the protocol."""

from proton import ConnectionException, Message, int32, symbol, uint
from proton.utils import BlockingConnection

import support
from support.client import (ACCEPTED, MODIFIED, REJECTED, RELEASED, SESSION_FILTER, SOURCE, WIDE_WINDOW, ClientTest,
                            Refused, data_message)
from support.frames import described, frame

BATCH_FORMAT = 0x80013700


class Proton(ClientTest):
    def open(self, password):
        return BlockingConnection(f"amqp://{self.gateway.host}:{self.gateway.port}", timeout=support.PATIENCE,
                                  user=self.key.name, password=password, allowed_mechs="PLAIN",
                                  allow_insecure_mechs=True)

    def test_sends_with_plain(self):
        queue = self.queue_with()
        connection = self.open(self.key.key)
        self.addCleanup(connection.close)
        message = Message(body=b"tea", inferred=True, id="first", subject="order", properties={"cups": int32(2)})
        connection.create_sender(queue).send(message)
        self.assertEqual(self.stored(queue, "body, message_id, subject, properties"),
                         [("tea", "first", "order", {"cups": 2})])

    def test_receives_with_plain(self):
        queue = self.queue_with("from SQL")
        connection = self.open(self.key.key)
        self.addCleanup(connection.close)
        connection.create_sender(queue).send(Message(body={"a value": [1, "two"]}))
        receiver = connection.create_receiver(queue)
        for body in b"from SQL", {"a value": [1, "two"]}:
            self.assertEqual(receiver.receive().body, body)
            receiver.accept()
        receiver.close()
        support.until(lambda: self.stored(queue) == [])

    def test_wrong_password(self):
        with self.assertRaisesRegex(ConnectionException, "amqp:unauthorized-access.*Authentication failed"):
            self.open("wrong")


class Sending(ClientTest):
    def setUp(self):
        self.queue = self.queue_with()
        self.client = self.connect()
        self.sender = self.client.sender(self.queue)

    def test_presettled_sends_arrive_in_order(self):
        bodies = [str(number) for number in range(1500)]
        for body in bodies:
            self.sender.post(data_message(body.encode()), settled=True)
        self.sender.send(b"last")
        self.assertEqual(self.stored(self.queue), bodies + ["last"])

    def test_frames_of_any_size(self):
        for size in 1, 7, 100:
            self.sender.send(b"0123456789" * 20, frame_size=size)
        self.assertEqual(self.stored(self.queue), ["0123456789" * 20] * 3)

    def test_many_frames_both_ways(self):
        body = bytes(range(256)) * 8192
        self.sender.send(body)
        self.assertEqual(self.client.receiver(self.queue).receive().message.body, body)

    def test_interleaved_links_keep_their_message_formats(self):
        other = self.client.sender(self.queue)
        batch = data_message(data_message(b"one")) + data_message(data_message(b"two"))
        lookalike = data_message(data_message(b"whole"))
        first = self.sender.begin_delivery(batch[:5], BATCH_FORMAT, more=True)
        second = other.begin_delivery(lookalike[:5], more=True)
        self.sender.transfer(batch[5:])
        self.sender.outcome(first)
        other.transfer(lookalike[5:])
        other.outcome(second)
        self.assertEqual(self.stored(self.queue, "body, body_bytes"),
                         [("one", None), ("two", None), (None, data_message(b"whole"))])

    def test_aborted_transfers_store_nothing_and_give_their_credit_back(self):
        self.sender.send(b"before")
        for _ in range(self.sender.credit_limit + 1):
            self.sender.begin_delivery(data_message(b"aborted"), more=True)
            self.sender.transfer(aborted=True)
        self.sender.send(b"after")
        self.assertEqual(self.stored(self.queue), ["before", "after"])

    def test_an_unfinished_transfer_stores_nothing(self):
        self.sender.begin_delivery(data_message(b"unfinished"), more=True)
        self.sender.detach()
        self.client.sender(self.queue).send(b"after")
        self.assertEqual(self.stored(self.queue), ["after"])

    def test_a_bad_message_spoils_only_itself(self):
        numbers = [self.sender.post(message)
                   for message in (data_message(b"a"), data_message(b"cut")[:-1], data_message(b"b"))]
        self.sender.outcome(numbers[0])
        with self.refused("amqp:decode-error"):
            self.sender.outcome(numbers[1])
        self.sender.outcome(numbers[2])
        self.assertEqual(self.stored(self.queue), ["a", "b"])

    def test_an_unknown_message_format(self):
        with self.refused("amqp:not-implemented"):
            self.sender.outcome(self.sender.post(data_message(b"x"), message_format=7))
        self.assertEqual(self.stored(self.queue), [])


class Receiving(ClientTest):
    def receive_one(self):
        self.queue = self.queue_with("x")
        self.receiver = self.connect().receiver(self.queue)
        return self.receiver.receive()

    def assert_drained(self, receiver, credit, bodies):
        limit = receiver.delivery_count + credit
        receiver.flow(credit, drain=True)
        self.assertEqual([receiver.next_delivery().message.body for _ in bodies], bodies)
        self.assert_drain_answered(receiver, limit)

    def assert_drain_answered(self, receiver, limit):
        flow = receiver.expect("flow")
        self.assertEqual((flow.delivery_count, flow.link_credit, flow.drain), (limit, 0, True))
        receiver.delivery_count = limit

    def test_drain_gives_what_there_is(self):
        def drain():
            receiver = self.connect().receiver(self.queue_with("a", "b"))
            receiver.flow(10, drain=True)
            self.assert_drain_answered(receiver, 10)
            return [f.kind for f in receiver.client.unclaimed] == ["transfer"] * 2

        # A drain does not wait for a slow database.
        support.until(drain)

    def test_a_drain_that_crosses_the_last_message_is_answered(self):
        receiver = self.connect().receiver(self.queue_with("a", "b", "c"))
        for count, body in enumerate((b"a", b"b", b"c")):
            self.assertEqual(receiver.receive().message.body, body)
            receiver.delivery_count = count  # as the client had it, with the message on its way
            receiver.flow(1, drain=True)
            self.assert_drain_answered(receiver, count + 1)
        self.assert_drained(receiver, 4, [])
        self.assert_served(receiver.client)

    def test_a_drain_whose_credit_is_used_up_is_answered(self):
        receiver = self.connect().receiver(self.queue_with("a"))
        receiver.flow(1, drain=True)
        self.assert_drain_answered(receiver, 1)

    def test_a_drain_is_answered_after_what_the_window_kept_back(self):
        client = self.connect(window=1)
        receiver = client.receiver(self.queue_with("a", "b"))
        receiver.flow(5)
        receiver.next_delivery()
        client.window = 0
        receiver.flow(4, drain=True)
        self.assert_served(self.connect())
        client.window = WIDE_WINDOW
        client.write(client.flow_frame())
        self.assertEqual(receiver.next_delivery().message.body, b"b")
        self.assert_drain_answered(receiver, 5)

    def test_a_receiver_follows_a_queue_that_is_made_anew(self):
        queue = self.queue_with("old")
        receiver = self.connect().receiver(queue)
        receiver.flow(5)
        receiver.next_delivery()
        with self.db.connection.transaction():
            self.db.call("drop_entity", entity=queue)
            self.db.call("create_queue", name=queue)
        for body in "a", "b":
            self.db.until("bool_and(state = 'idle') FROM pg_stat_activity WHERE usename = %s", self.db.gateway_user)
            self.db.call("send", entity=queue, body=body)
            self.assertEqual(receiver.next_delivery().message.body, body.encode())

    def test_one_outcome_for_a_range(self):
        queue = self.queue_with("a", "b", "c")
        receiver = self.connect().receiver(queue)
        numbers = [receiver.receive().id for _ in range(3)]
        receiver.client.write(frame("disposition", role=True, first=numbers[0], last=numbers[1],
                                    state=described(MODIFIED, [True, True, {symbol("why"): "x" * 1000}])))
        for number in numbers[:2]:
            receiver.outcome(number, role=False, expected=MODIFIED)
        self.assertEqual(self.stored(queue, "state, length(properties ->> 'why')"),
                         [("deferred", 1000)] * 2 + [("locked", None)])

    def test_drained_credit_is_gone(self):
        queue = self.queue_with()
        client = self.connect()
        drained = client.receiver(queue)
        drained.flow(5)
        self.assert_drained(drained, 5, [])
        client.sender(queue).send(b"later")
        self.assertEqual(client.receiver(queue).receive().message.body, b"later")

    def test_no_more_is_locked_than_the_credit(self):
        queue = self.queue_with("a", "b", "c")
        receiver = self.connect().receiver(queue)
        receiver.flow(2)
        receiver.settle(receiver.next_delivery())
        self.assertEqual(receiver.next_delivery().message.body, b"b")
        self.assertEqual(self.stored(queue, "state"), ["locked", "active"])

    def test_receive_and_delete_is_presettled(self):
        queue = self.queue_with("x")
        self.assertTrue(self.connect().receiver(queue, deleting=True).receive().settled)
        self.assertEqual(self.stored(queue), [])

    def test_released_is_not_counted(self):
        delivery = self.receive_one()
        self.receiver.settle(delivery, RELEASED)
        self.assertEqual(self.receiver.receive().message.delivery_count, 0)

    def test_modified_is_counted(self):
        delivery = self.receive_one()
        self.receiver.settle(delivery, MODIFIED, [True, False, {symbol("tries"): int32(1)}])
        again = self.receiver.receive().message
        self.assertEqual((again.delivery_count, again.properties), (1, {"tries": 1}))

    def test_bare_rejected_is_a_dead_letter(self):
        delivery = self.receive_one()
        self.receiver.settle(delivery, REJECTED)
        self.assertEqual(self.stored(f"{self.queue}/$deadletterqueue", "body, dead_letter_reason"), [("x", None)])

    def test_rejected_with_symbols_for_keys(self):
        delivery = self.receive_one()
        info = {symbol("DeadLetterReason"): "why", symbol("DeadLetterErrorDescription"): "how", symbol("by"): "me"}
        self.receiver.settle(delivery, REJECTED, [described(0x1d, [symbol("com.microsoft:dead-letter"), None, info])])
        columns = "dead_letter_reason, dead_letter_description, properties -> 'by'"
        self.assertEqual(self.stored(f"{self.queue}/$deadletterqueue", columns), [("why", "how", "me")])

    def test_a_dead_letters_details_may_hold_what_sql_cannot(self):
        delivery = self.receive_one()
        info = {"DeadLetterReason": b"bad \xff", "DeadLetterErrorDescription": "at \0 here"}
        self.receiver.settle(delivery, REJECTED, [described(0x1d, [symbol("com.microsoft:dead-letter"), None, info])])
        self.assertEqual(self.stored(f"{self.queue}/$deadletterqueue", "dead_letter_reason, dead_letter_description"),
                         [("bad \ufffd", "at \ufffd here")])

    def test_idle_receivers_count_as_waiters(self):
        queue, sessions = self.queue_with(), self.queue_with(requires_session=True)

        def await_waiters(entity, count):
            self.db.until("waiters = %s FROM sb.stats WHERE entity = %s", count, entity)

        client = self.connect()
        first, second, _ = (client.receiver(queue) for _ in range(3))
        first.flow(5)
        second.flow(5)
        await_waiters(queue, 2)
        self.db.rows("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s",
                     self.db.gateway_user)
        await_waiters(queue, 2)
        self.assert_drained(first, 5, [])
        await_waiters(queue, 1)
        second.detach()
        await_waiters(queue, 0)

        client.write(frame("attach", name="next", handle=uint(9), role=True,
                           source=described(SOURCE, [sessions] + [None] * 6 + [{SESSION_FILTER: None}])))
        await_waiters(sessions, 1)
        self.db.call("send", entity=sessions, body="x", session_id="a")
        await_waiters(sessions, 0)


class Leaving(ClientTest):
    """The client goes while the database has yet to do its work."""

    def leave(self, act):
        source, target = self.queue_with("settled", "unseen"), self.queue_with()
        client = self.connect()
        sender, receiver = client.sender(target), client.receiver(source)
        requests, _ = client.links_to(f"{source}/$management")
        delivery = receiver.receive()
        with self.messages_blocked():
            receiver.flow(1)
            self.await_blocked_gateway()
            client.write(frame("disposition", role=True, first=delivery.id, state=described(ACCEPTED, [])))
            for body in b"a", b"b":
                sender.post(data_message(body))
            requests.post(client.request_message("", {"from-sequence-number": 0, "message-count": 1},
                                                 operation="com.microsoft:peek-message").encode())
            client.catch_up()
            act(client)
        support.until(lambda: self.stored(source, "body, state, delivery_count") == [("unseen", "active", 0)])
        support.until(lambda: self.stored(target) == ["a", "b"])

    def test_its_links(self):
        def detach(client):
            client.write(b"".join(frame("detach", handle=uint(handle), closed=True) for handle in range(4)))
            client.catch_up()

        self.leave(detach)

    def test_its_session(self):
        def end(client):
            client.write(frame("end") + client.begin_frame(1))
            client.expect(lambda f: f.kind == "begin")

        self.leave(end)

    def test_its_connection(self):
        def break_rule(client):
            client.write(frame("detach", handle=uint(99)))
            support.until(lambda: "names the handle 99" in self.gateway.log)

        self.leave(break_rule)


class Addresses(ClientTest):
    def test_every_spelling(self):
        self.db.call("create_topic", name="shop/sales")
        self.db.call("create_subscription", topic="shop/sales", name="north")
        client = self.connect()
        for prefix in "", "/", f"amqps://{support.HOST}/", f"sb://{support.HOST}:{self.gateway.port}/":
            client.sender(f"{prefix}Shop/Sales").send(prefix.encode())
            receiver = client.receiver(f"{prefix}Shop/Sales/Subscriptions/North")
            receiver.settle(receiver.receive(), REJECTED)
            dead_letters = f"{prefix}shop/sales/subscriptions/north/$DeadLetterQueue"
            peeked = client.manage(dead_letters, "peek-message", {"from-sequence-number": 0, "message-count": 5})
            self.assertEqual(len(peeked.body["messages"]), 1)
            self.assertEqual(client.receiver(dead_letters, deleting=True).receive().message.body, prefix.encode())

    def test_bad_ones_leave_the_connection_in_use(self):
        client = self.connect()
        for attach in client.sender, client.receiver:
            with self.refused("amqp:not-found", "could not be found"):
                attach("missing")
            for address in "", "a b", "x" * 5000, "nul\0within":
                with self.assertRaises(Refused):
                    attach(address)
        with self.assertRaises(Refused):
            client.receiver(None)
        self.assert_served(client)


support.main()
