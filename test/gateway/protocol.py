"""Connections, sessions and links, frame by frame: the standard's rules, and what each SDK relies on."""

import time
import uuid

from proton import Described, Message, symbol, timestamp, ubyte, uint, ushort

import support
from support.client import (ACCEPTED, MODIFIED, REJECTED, RELEASED, SESSION_FILTER, SOURCE, TARGET, UNAUTHORIZED,
                            ClientTest, Refused, data_message)
from support.frames import AMQP_HEADER, described, encode, frame, raw_frame

FIELD_COUNTS = {"open": 10, "begin": 8, "attach": 14, "flow": 11, "transfer": 11, "disposition": 6, "detach": 3,
                "end": 1, "close": 1}
GO_SESSION_FILTER = 0x137000000C


class ProtocolTest(ClientTest):
    def open_with(self, **fields):
        client = self.dial()
        client.log_in("PLAIN", f"\0{self.key.name}\0{self.key.key}".encode())
        client.open(**fields)
        return client

    def session_queue(self):
        queue = self.queue_with(requires_session=True)
        self.db.call("send", entity=queue, body="x", session_id="a")
        return queue


class Standard(ProtocolTest):
    def test_frames_fit_the_clients_size(self):
        client = self.open_with(max_frame_size=uint(512))
        self.assertEqual(client.receiver(self.queue_with("x" * 5000)).receive().message.body, b"x" * 5000)
        with self.refused("amqp:not-found"):
            client.sender("/".join(["missing" * 7] * 5))
        self.assertLessEqual(max(each.size for each in client.history), 512)

    def test_a_client_must_take_the_smallest_frames(self):
        client = self.dial()
        client.write(AMQP_HEADER + frame("open", container_id="test", max_frame_size=uint(511)))
        client.read(8)
        with self.refused("amqp:connection:framing-error", "512"):
            client.wait_for_refusal()

    def test_heartbeats_come_as_often_as_asked(self):
        client = self.open_with(idle_time_out=uint(200))
        start = time.monotonic()
        self.assertEqual(client.read(8 * 5), raw_frame(b"") * 5)
        self.assertGreater(time.monotonic() - start, 0.05)

    def test_an_echo_gives_the_state(self):
        client = self.connect()
        receiver = client.receiver(self.queue_with())
        receiver.flow(7, echo=True)
        flow = receiver.expect("flow")
        self.assertEqual((flow.delivery_count, flow.link_credit, flow.drain), (0, 7, False))
        client.write(client.flow_frame(echo=True))
        self.assertEqual(client.expect(lambda f: f.kind == "flow").handle, None)

    def test_a_performative_may_be_named(self):
        client = self.connect()
        fields = [None, uint(0), uint(1), uint(1)]
        client.write(raw_frame(encode(Described(symbol("amqp:begin:list"), fields)), channel=5))
        self.assertEqual(client.expect(lambda f: f.kind == "begin").remote_channel, ushort(5))

    def test_a_handle_may_be_used_again_before_the_detach_is_answered(self):
        queue = self.queue_with()
        client = self.connect()
        old = client.sender(queue)
        with self.messages_blocked():
            old.post(data_message(b"old"))
            client.write(frame("detach", handle=old.handle, closed=True))
            client.handles = iter([old.handle, 1])
            new = client.sender("$cbs")
            self.assertNotEqual(new.attach.handle, old.attach.handle)
        client.expect(lambda f: f.kind == "detach" and f.handle == old.attach.handle)
        self.assertEqual(self.stored(queue), ["old"])

    def test_a_detach_that_does_not_close_is_answered_so(self):
        client = self.connect()
        for closed in True, False:
            receiver = client.receiver(self.queue_with())
            client.write(frame("detach", handle=receiver.handle, closed=closed))
            self.assertEqual(client.expect(lambda f: f.kind == "detach").closed, closed)

    def test_a_range_does_not_settle_a_message_that_is_partly_sent(self):
        queue = self.queue_with("x" * 100_000)
        client = self.connect(window=1)
        receiver = client.receiver(queue)
        receiver.flow(1)
        self.assertTrue(receiver.expect("transfer").more)
        client.write(frame("disposition", role=True, first=uint(0), last=uint(9), state=described(ACCEPTED, [])))
        receiver.detach()
        self.assertEqual(self.stored(queue, "state, delivery_count"), [("active", 0)])

    def test_a_senders_disposition_settles_nothing_that_it_has_received(self):
        queue = self.queue_with("x")
        receiver = self.connect().receiver(queue)
        receiver.client.write(frame("disposition", role=False, first=receiver.receive().id, settled=True,
                                    state=described(ACCEPTED, [])))
        receiver.detach()
        self.assertEqual(self.stored(queue), ["x"])


class Python(ProtocolTest):
    def test_every_field_is_present(self):
        client = self.connect()
        self.assert_served(client)
        with self.refused("amqp:not-found"):
            client.sender("missing")
        client.write(frame("end"))
        client.expect(lambda f: f.kind == "end")
        client.write(frame("close"))
        client.expect(lambda f: f.kind == "close")

        self.assertEqual({(each.kind, each.field_count) for each in client.history}, set(FIELD_COUNTS.items()))
        attach = next(each for each in client.history if each.kind == "attach")
        self.assertEqual((len(attach.source.value), len(attach.target.value)), (11, 7))
        self.assertEqual([len(each.error.value) for each in client.history if getattr(each, "error", None)], [3])
        self.assertEqual([each.handle_max for each in client.history if each.kind == "begin"], [2**31 - 1])

    def test_a_detach_may_follow_the_end_of_its_session(self):
        client = self.connect()
        sender = client.sender(self.queue_with())
        client.write(frame("end") + frame("detach", handle=sender.handle) + client.begin_frame(1))
        self.assertEqual({client.read_frame().kind for _ in range(3)}, {"flow", "end", "begin"})

    def test_a_locked_message_has_its_token_in_an_annotation(self):
        delivery = self.connect().receiver(self.queue_with("x")).receive()
        self.assertEqual(delivery.message.instructions, {"x-opt-lock-token": uuid.UUID(bytes_le=delivery.tag)})

    def test_an_idle_link_hears_late_that_its_session_has_lapsed(self):
        queue = self.queue_with(requires_session=True, lock_duration="1 s")
        start = time.monotonic()
        with self.refused("com.microsoft:session-lock-lost"):
            self.connect().receiver(queue, session="a").wait_for_refusal()
        self.assertGreater(time.monotonic() - start, 2.5)

    def test_credit_for_a_lapsed_session_does_not_hasten_the_news(self):
        queue = self.queue_with(requires_session=True, lock_duration="1 s")
        start = time.monotonic()
        receiver = self.connect().receiver(queue, session="a")
        support.until(lambda: not self.db.value("SELECT count(*) FROM sb.sessions WHERE entity = %s"
                                                " AND locked_until > now()", queue))
        self.db.call("send", entity=queue, body_bytes=b"x", session_id="a")
        receiver.flow(1)
        with self.refused("com.microsoft:session-lock-lost"):
            receiver.wait_for_refusal()
        self.assertGreater(time.monotonic() - start, 2.5)

    def test_a_delivery_id_may_be_used_twice(self):
        client = self.connect()
        requests, replies = client.links_to(f"{self.queue_with()}/$management")
        client.delivery_ids = iter([0, 0, 5, 2])
        for number in range(4):
            requests.post(Message(id=number, properties={"operation": "com.microsoft:peek-message"},
                                  body={"from-sequence-number": 0, "message-count": 1}).encode())
        self.assertEqual([replies.receive().message.correlation_id for _ in range(4)], [0, 1, 2, 3])

    def test_a_partition_key_may_come_as_a_binary(self):
        queue = self.queue_with()
        sender = self.connect().sender(queue)
        sender.outcome(sender.post(Message(annotations={symbol("x-opt-partition-key"): "é".encode()}).encode()))
        with self.refused("com.microsoft:argument-error"):
            sender.outcome(sender.post(Message(annotations={symbol("x-opt-partition-key"): b"\xff"}).encode()))
        self.assertEqual(self.stored(queue, "partition_key"), ["é"])

    def test_a_signature_may_be_called_a_jwt(self):
        client = self.connect_anonymously()
        audience = f"sb://{support.HOST}/"
        for token, status in ("eyJhbGciOiJub25lIn0.e30.", 401), (support.sign_token(self.key, audience), 202):
            reply = client.request("$cbs", token, operation="put-token", type="jwt", name=audience)
            self.assertEqual(reply.properties["status-code"], status)
        self.assert_served(client)


class JavaAndDotNet(ProtocolTest):
    def test_a_sender_is_told_its_entitys_limit(self):
        queue = self.queue_with(max_message_bytes=1000)
        sender = self.connect(self.db.create_key("send", queue)).sender(queue)
        self.assertEqual(sender.attach.max_message_size, 1000)
        self.assertEqual(sender.attach.properties, {"com.microsoft:max-message-batch-size": 1000})
        with self.refused("amqp:link:message-size-exceeded"):
            sender.send(b"x" * 2000)
        self.db.call("alter_entity", entity=queue, max_message_bytes=3000)
        sender.send(b"x" * 2000)

    def test_a_settlement_is_answered_in_kind(self):
        for outcome, *fields in [ACCEPTED], [RELEASED], [MODIFIED, True], [MODIFIED, True, True], [REJECTED]:
            receiver = self.connect().receiver(self.queue_with("x"))
            receiver.settle(receiver.receive(), outcome, fields)
            state = receiver.client.history[-1].state
            self.assertEqual((state.descriptor, any(state.value)), (outcome, False))

    def assert_free_when_answered(self, last_words, answers):
        queue = self.session_queue()
        client = self.connect()
        receiver = client.receiver(queue, session="a")
        receiver.receive()
        with self.messages_blocked():
            client.write(last_words(receiver) + client.begin_frame(1))
            client.expect(lambda f: f.kind == "begin")
            self.assertEqual(client.unclaimed, [])
        self.assertEqual([client.read_frame().kind for _ in answers], answers)
        self.assertEqual(self.db.rows("SELECT session_id FROM sb.accept_session(%s)", queue), [("a",)])

    def test_a_detach_with_the_end_behind_it_is_answered_once_the_session_is_free(self):
        self.assert_free_when_answered(lambda link: frame("detach", handle=link.handle, closed=True) + frame("end"),
                                       ["detach", "end"])

    def test_an_end_alone_is_answered_once_the_session_is_free(self):
        self.assert_free_when_answered(lambda link: frame("end"), ["end"])


class Go(ProtocolTest):
    def test_the_session_filter_comes_back_in_the_form_that_it_came(self):
        for form in (lambda value: value), (lambda value: described(GO_SESSION_FILTER, value)):
            for asked in "a", None:
                source = described(SOURCE, [self.session_queue()] + [None] * 6 + [{SESSION_FILTER: form(asked)}])
                link = self.connect().attach(role=True, source=source, target=described(TARGET, []))
                self.assertEqual(link.attach.source.value[7], {SESSION_FILTER: form("a")})

    def test_a_session_is_known_by_its_link_and_a_deferred_message_has_its_token(self):
        queue = self.session_queue()
        self.db.call("send", entity=queue, body="y", session_id="b")
        client = self.connect()
        client.receiver(queue, session="a")
        receiver = client.receiver(queue, session="b")
        receiver.settle(receiver.receive(), MODIFIED, [True, True])

        def ask(operation, body):
            reply = client.manage(queue, operation, body, **{"associated-link-name": receiver.attach.name})
            (entry,), message = reply.body["messages"], Message()
            message.decode(entry["message"])
            self.assertEqual(message.body, b"y")
            return entry, message

        _, peeked = ask("peek-message", {"from-sequence-number": 0, "message-count": 9})
        numbers = [peeked.annotations["x-opt-sequence-number"]]
        entry, deferred = ask("receive-by-sequence-number", {"sequence-numbers": numbers, "receiver-settle-mode": 1})
        self.assertEqual(deferred.instructions, {"x-opt-lock-token": entry["lock-token"]})

    def test_a_message_that_lives_too_long_for_the_header_has_the_largest_ttl(self):
        for product, ttl in ("MSGolangClient", 2**32 - 1), ("azure-messaging-servicebus", 2**32 - 1), ("other", 0):
            client = self.open_with(properties={symbol("product"): product})
            for queue in self.queue_with("x"), self.queue_with("x", default_ttl="100 days"):
                self.assertEqual(round(client.receiver(queue).receive().message.ttl * 1000), ttl, product)

    def test_no_more_is_deleted_than_the_window_takes(self):
        queue = self.queue_with("a", "b", "c", "d", "e")
        client = self.connect(window=2)
        receiver = client.receiver(queue, deleting=True)
        receiver.flow(5)
        for bodies in [b"a", b"b"], [b"c", b"d"]:
            client.write(client.flow_frame())
            self.assertEqual([receiver.next_delivery().message.body for _ in bodies], bodies)
        receiver.detach()
        self.assertEqual(self.stored(queue), ["e"])

    def test_errors_have_the_words_that_applications_look_for(self):
        queue, client = self.queue_with(), self.connect()
        without_rights = self.connect(self.db.create_key(None))
        with self.refused(UNAUTHORIZED, "Unauthorized access. 'Send' claim(s) are required"):
            without_rights.sender(queue)
        with self.refused(UNAUTHORIZED, "Unauthorized access. 'Listen' claim(s) are required"):
            without_rights.receiver(queue)
        with self.refused(UNAUTHORIZED, "ExpiredToken: The token is expired. Expiration time: 1970-01-01T00:01:00Z"):
            client.authorize(self.key, expiry=60)
        with self.refused("com.microsoft:message-lock-lost", "The lock supplied is invalid. Either the lock expired"):
            client.manage(queue, "renew-lock", {"lock-tokens": [uuid.UUID(int=0)]})
        with self.refused("amqp:not-allowed", "non-sessionful message receiver"):
            client.receiver(self.session_queue())

    def test_the_largest_ttl_is_no_limit(self):
        client, other = self.connect(), self.queue_with()
        sender, longest = client.sender(other), 2**32 - 1
        for times in [], [timestamp(1000 + longest), timestamp(1000)], [timestamp(253402300799000), timestamp(1000)]:
            header, fields = described(0x70, [None, None, uint(longest)]), described(0x73, [None] * 8 + times)
            sender.outcome(sender.post(encode(header, fields)))
        self.assertEqual(self.stored(other, "expires_at"), [None] * 3)

    def test_a_missing_entity_is_reported_when_its_token_is_put(self):
        queue, client = self.queue_with(), self.connect_anonymously()
        for path in "missing", "missing/$management", "missing/$deadletterqueue", "missing/subscriptions/s":
            with self.assertRaises(Refused) as caught:
                client.authorize(self.key, path)
            self.assertEqual(caught.exception.status, 404, path)
        for path in "", queue, f"{queue}/$management", f"{queue}/$deadletterqueue":
            client.authorize(self.key, path)

        # Rights are for the attach to check.
        client.authorize(self.db.create_key("send", self.queue_with()), queue)


class JavaScript(ProtocolTest):
    def receiver_with_spacer(self, queue):
        client = self.open_with(properties={symbol("product"): "MSJSClient"})
        client.attaching["sbmsg-spacer"] = None
        receiver = client.receiver(queue)
        client.expect(lambda f: f.kind == "attach")
        client.write(frame("attach", name="sbmsg-spacer", handle=uint(9), role=True, snd_settle_mode=ubyte(1)))
        return receiver

    def test_unsettled_deliveries_are_never_neighbours(self):
        receiver = self.receiver_with_spacer(self.queue_with("a", "b", "c", "d"))
        receiver.client.write(receiver.client.flow_frame(handle=uint(9), delivery_count=uint(0), link_credit=uint(9)))
        deliveries = [receiver.receive() for _ in range(3)]
        receiver.settle(deliveries[-1])
        self.assertEqual([each.id for each in deliveries + [receiver.receive()]], [0, 2, 4, 5])

    def test_a_client_may_refuse_the_spacers(self):
        receiver = self.receiver_with_spacer(self.queue_with("a", "b"))
        receiver.flow(2)
        receiver.next_delivery()
        receiver.client.write(frame("detach", handle=uint(9), closed=True))
        self.assertEqual(receiver.next_delivery().id, 1)


support.main()
