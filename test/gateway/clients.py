"""Clients other than the JavaScript SDK: Qpid Proton, and the corners of the protocol."""

from proton import ConnectionException, Message, int32, symbol
from proton.utils import BlockingConnection

import support
from support.client import MODIFIED, REJECTED, RELEASED, ClientTest, Refused, data_message
from support.frames import described

BATCH_FORMAT = 0x80013700
COORDINATOR, TRANSACTIONAL_STATE = 0x30, 0x34


class Proton(ClientTest):
    def open(self, password):
        return BlockingConnection(f"amqp://{self.gateway.host}:{self.gateway.port}", timeout=support.PATIENCE,
                                  user=self.key.name, password=password, allowed_mechs="PLAIN", allow_insecure_mechs=True)

    def test_sends_with_plain(self):
        queue = self.queue_with()
        connection = self.open(self.key.key)
        self.addCleanup(connection.close)
        message = Message(body=b"tea", inferred=True, id="first", subject="order", properties={"cups": int32(2)})
        connection.create_sender(queue).send(message)
        self.assertEqual(self.stored(queue, "body, message_id, subject, properties"), [("tea", "first", "order", {"cups": 2})])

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
        self.assertEqual(self.stored(self.queue, "body, body_bytes"), [("one", None), ("two", None), (None, data_message(b"whole"))])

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
        numbers = [self.sender.post(message) for message in (data_message(b"a"), data_message(b"cut")[:-1], data_message(b"b"))]
        self.sender.outcome(numbers[0])
        with self.refused("amqp:decode-error"):
            self.sender.outcome(numbers[1])
        self.sender.outcome(numbers[2])
        self.assertEqual(self.stored(self.queue), ["a", "b"])

    def test_a_transaction_cannot_begin(self):
        with self.refused("amqp:not-implemented"):
            self.client.sender(None, target=described(COORDINATOR, [symbol("amqp:local-transactions")]))
        self.assert_served(self.client)

    def test_a_send_in_a_transaction_is_not_made_outside_it(self):
        with self.refused("amqp:not-implemented"):
            self.sender.send(b"x", state=described(TRANSACTIONAL_STATE, [b"id"]))
        self.assertEqual(self.stored(self.queue), [])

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
        while (flow := receiver.expect("flow")).link_credit > 0:
            pass
        self.assertEqual(flow.delivery_count, limit)
        receiver.delivery_count = limit

    def test_drain_gives_what_there_is(self):
        self.assert_drained(self.connect().receiver(self.queue_with("a", "b")), 10, [b"a", b"b"])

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

    def test_a_settlement_in_a_transaction_is_not_made_outside_it(self):
        delivery = self.receive_one()
        with self.refused("amqp:not-implemented"):
            self.receiver.settle(delivery, TRANSACTIONAL_STATE, [b"id", described(0x24, [])])
        self.assertEqual(self.stored(self.queue), ["x"])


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
            for address in None, "", "a b", "x" * 5000, "nul\0within":
                with self.assertRaises(Refused):
                    attach(address)
        self.assert_served(client)


support.main()
