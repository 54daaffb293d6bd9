"""Requests to $management, with the exact types that the .NET SDK depends on."""

import time
import uuid

from proton import UNDESCRIBED, Array, Data, Described, Message, int32, symbol, timestamp, ubyte

import support
from support.client import UNAUTHORIZED, ClientTest
from support.frames import described

BAD_ARGUMENT = "com.microsoft:argument-error"
LOCK_LOST = "com.microsoft:message-lock-lost"
SESSION_LOCK_LOST = "com.microsoft:session-lock-lost"
END_OF_TIME = timestamp(253402300800000)
RULE, NO_ACTION, SQL_ACTION = 0x13700000004, 0x13700000005, 0x13700000006
SQL_FILTER, TRUE_FILTER, FALSE_FILTER, CORRELATION_FILTER = 0x1370000006, 0x1370000007, 0x1370000008, 0x1370000009
MIB = 2**20


def longs(*values):
    return Array(UNDESCRIBED, Data.LONG, *values)


def uuids(*values):
    return Array(UNDESCRIBED, Data.UUID, *values)


def message_of(entry):
    message = Message()
    message.decode(entry["message"])
    return message


def scheduled(body):
    due = {symbol("x-opt-scheduled-enqueue-time"): timestamp((time.time() + 3600) * 1000)}
    return {"message": Message(body=body, inferred=True, annotations=due).encode(), "message-id": "ignored"}


def typed(value):
    """A form that is equal only if the AMQP types are."""
    if isinstance(value, Array):
        return Array, value.type, list(value.elements)
    if isinstance(value, Described):
        return typed(value.descriptor), typed(value.value)
    if isinstance(value, dict):
        return {typed(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return type(value), value


class ManagementTest(ClientTest):
    def setUp(self):
        self.client = self.connect()
        self.manage = self.client.manage

    def assert_reply(self, reply, body, status=200):
        self.assertEqual(typed(reply.properties["statusCode"]), (int32, status))
        self.assertIs(type(reply.properties["statusDescription"]), str)
        self.assertEqual(typed(reply.body), typed(body))

    def lock_all(self, queue):
        return [token for token, in self.db.rows("SELECT lock_token FROM sb.receive(%s, 100)", queue)]

    def defer_all(self, queue):
        return [self.db.call("defer", lock_token=token) for token in self.lock_all(queue)]

    def subscription(self, **settings):
        topic = self.db.call("create_topic", name=f"topic{next(self.db.serial)}")
        return self.db.call("create_subscription", topic=topic, name="s", **settings)


class Messages(ManagementTest):
    def peek(self, queue, start=0, count=100, **more):
        return self.manage(queue, "peek-message", {"from-sequence-number": start, "message-count": int32(count)} | more)

    def test_renewals_come_in_the_order_of_their_tokens(self):
        queue = self.queue_with("a", "b")
        tokens = [self.db.value("SELECT lock_token FROM sb.receive(%s, lock_duration => %s)", queue, duration)
                  for duration in ("1 hour", "2 hours")]
        reply = self.manage(queue, "renew-lock", {"lock-tokens": uuids(*reversed(tokens))})
        ends = self.stored(queue, "floor(extract(epoch FROM locked_until) * 1000)::bigint")
        self.assert_reply(reply, {"expirations": Array(UNDESCRIBED, Data.TIMESTAMP, *reversed(ends))})

    def test_peek_pages_and_gives_no_lock_token(self):
        queue = self.queue_with("a", "b", "c")
        self.lock_all(queue)
        first, _, last = self.stored(queue, "sequence_number")
        page = self.peek(queue, -1, 2).body["messages"]
        self.assertEqual([(list(entry), message_of(entry).body) for entry in page],
                         [(["message"], b"a"), (["message"], b"b")])
        self.assertEqual([message_of(entry).body for entry in self.peek(queue, last, 2**31 - 1).body["messages"]],
                         [b"c"])
        self.assertFalse(message_of(self.peek(queue, first, **{"omit-message-body": True}).body["messages"][0]).body)
        self.assert_reply(self.peek(queue, last + 1), None, 204)

    def test_a_peek_is_of_bounded_size(self):
        queue = self.queue_with("x" * 5 * MIB, *["x" * MIB] * 10)
        self.assertEqual(len(self.peek(queue).body["messages"]), 1)
        self.assertIn(len(self.peek(queue, self.stored(queue, "sequence_number")[1]).body["messages"]), (3, 4, 5))

    def test_schedule_and_cancel(self):
        queue = self.queue_with()
        reply = self.manage(queue, "schedule-message", {"messages": [scheduled(body) for body in (b"a", b"b", b"c")]})
        a, b, c = self.stored(queue, "sequence_number")
        self.assert_reply(reply, {"sequence-numbers": longs(a, b, c)})
        self.assert_reply(self.manage(queue, "cancel-scheduled-message", {"sequence-numbers": longs(c, a, c)}), None)
        with self.refused("com.microsoft:message-not-found"):
            self.manage(queue, "cancel-scheduled-message", {"sequence-numbers": longs(b, c)})
        self.assertEqual(self.stored(queue, "body, state"), [("b", "scheduled")])

    def receive_deferred(self, queue, numbers, mode):
        request = {"sequence-numbers": longs(*numbers), "receiver-settle-mode": ubyte(mode)}
        return self.manage(queue, "receive-by-sequence-number", request).body["messages"]

    def test_deferred_messages_in_both_modes(self):
        queue = self.queue_with("a", "b", "c")
        a, b, c = self.defer_all(queue)
        locked = self.receive_deferred(queue, [a, b], 1)
        self.assertEqual([message_of(entry).body for entry in locked], [b"a", b"b"])
        self.db.call("complete", lock_token=locked[0]["lock-token"])
        self.assertEqual([list(entry) for entry in self.receive_deferred(queue, [c], 0)], [["message"]])
        self.assertEqual(self.stored(queue, "body, state, consumer"), [("b", "locked", "test")])

    def test_a_deferred_message_peeks_as_deferred_while_it_is_locked(self):
        queue = self.queue_with("locked and deferred", "deferred")
        self.receive_deferred(queue, self.defer_all(queue)[:1], 1)
        for body in "locked", "active":
            self.db.call("send", entity=queue, body=body)
        self.db.rows("SELECT FROM sb.receive(%s)", queue)
        entries = self.manage(queue, "peek-message", {"from-sequence-number": 0, "message-count": 9}).body["messages"]
        self.assertEqual([message_of(entry).annotations["x-opt-message-state"] for entry in entries], [1, 1, 0, 0])

    def test_too_much_deferred_at_once_takes_nothing(self):
        queue = self.queue_with(*["x" * 11 * MIB] * 3)
        numbers = self.defer_all(queue)
        with self.refused("amqp:link:message-size-exceeded", "fewer"):
            self.receive_deferred(queue, numbers, 0)
        self.assertEqual(self.stored(queue, "state"), ["deferred"] * 3)

    def test_each_disposition(self):
        details = {"properties-to-modify": {"n": int32(1)}, "deadletter-reason": "why", "deadletter-description": "how"}
        for status, suffix, expected in (("completed", "", []),
                                         ("abandoned", "", [("active", 1, None, None)]),
                                         ("defered", "", [("deferred", 1, None, None)]),
                                         ("suspended", "/$deadletterqueue", [("active", 1, "why", "how")])):
            queue = self.queue_with("a", "b")
            request = {"lock-tokens": uuids(*self.lock_all(queue)), "disposition-status": status}
            self.assert_reply(self.manage(queue, "update-disposition", request | details), None)
            columns = "state, properties -> 'n', dead_letter_reason, dead_letter_description"
            self.assertEqual(self.stored(queue + suffix, columns), expected * 2)

    def test_one_lost_lock_fails_the_whole_disposition(self):
        queue = self.queue_with("a", "b")
        held, lost = self.lock_all(queue)
        self.db.call("release", lock_token=lost)
        with self.refused(LOCK_LOST) as caught:
            self.manage(queue, "update-disposition",
                        {"lock-tokens": uuids(held, lost), "disposition-status": "completed"})
        self.assertEqual((typed(caught.exception.status), type(caught.exception.condition)), ((int32, 410), symbol))
        self.assertEqual(self.stored(queue, "state"), ["locked", "active"])

    def test_a_topics_scheduled_messages_can_be_peeked(self):
        topic = self.subscription().split("/")[0]
        self.manage(topic, "schedule-message", {"messages": [scheduled(b"later")]})
        reply = self.manage(topic, "peek-message", {"from-sequence-number": 0, "message-count": 9})
        self.assertEqual([(each.body, each.annotations["x-opt-message-state"])
                          for each in map(message_of, reply.body["messages"])], [(b"later", 2)])

    def test_batch_delete_takes_only_active_messages(self):
        queue = self.queue_with("deferred")
        self.defer_all(queue)
        self.db.rows("SELECT sb.send_batch(%s, '{locked, a, b, c}'::text[])", queue)
        self.db.rows("SELECT FROM sb.receive(%s)", queue)

        def delete(count, before):
            return self.manage(queue, "batch-delete-messages",
                               {"message-count": int32(count), "enqueued-time-utc": before})

        self.assert_reply(delete(2, timestamp(-2**63)), None, 204)
        self.assert_reply(delete(2, END_OF_TIME), {"message-count": int32(2)})
        self.assert_reply(delete(2, timestamp(2**63 - 1)), {"message-count": int32(1)})
        self.assertEqual(self.stored(queue), ["deferred", "locked"])


class Sessions(ManagementTest):
    def test_state_and_renewal(self):
        queue = self.queue_with(requires_session=True)
        self.client.receiver(queue, session="a")
        for state in b"\0state", b"", None:
            reply = self.manage(queue, "set-session-state", {"session-id": "a", "session-state": state})
            self.assert_reply(reply, None)
            reply = self.manage(queue, "get-session-state", {"session-id": "a"})
            self.assert_reply(reply, {"session-state": state or None})
        reply = self.manage(queue, "renew-session-lock", {"session-id": "a"})
        end = self.db.value("SELECT floor(extract(epoch FROM locked_until) * 1000) FROM sb.sessions WHERE entity = %s",
                            queue)
        self.assert_reply(reply, {"expiration": timestamp(end)})

    def test_only_the_holder_is_served(self):
        queue, other = self.queue_with(requires_session=True), self.queue_with(requires_session=True)
        self.connect().receiver(queue, session="a")
        self.client.receiver(queue, session="b")
        self.client.receiver(other, session="a")
        self.client.receiver(queue, session="closed").detach()
        for session in "a", "closed":
            request = {"session-id": session, "session-state": b"x",
                       "sequence-numbers": longs(1), "receiver-settle-mode": 1}
            for operation in ("renew-session-lock", "get-session-state", "set-session-state",
                              "receive-by-sequence-number"):
                with self.refused(SESSION_LOCK_LOST):
                    self.manage(queue, operation, request)

    def list_sessions(self, queue, skip, top, since=END_OF_TIME):
        return self.manage(queue, "get-message-sessions",
                           {"last-updated-time": since, "skip": int32(skip), "top": int32(top)})

    def test_listing(self):
        queue = self.queue_with(requires_session=True)
        for session in "c", "a":
            self.db.call("send", entity=queue, body="x", session_id=session)
        for session in "b", "merely held":
            self.client.receiver(queue, session=session)
        self.manage(queue, "set-session-state", {"session-id": "b", "session-state": b"x"})

        def page(skip, *ids):
            return {"sessions-ids": Array(UNDESCRIBED, Data.STRING, *ids), "skip": int32(skip)}

        self.assert_reply(self.list_sessions(queue, 0, 2), page(2, "a", "b"))
        self.assert_reply(self.list_sessions(queue, 2, 2**31 - 1), page(3, "c"))
        self.assert_reply(self.list_sessions(queue, 3, 2), None, 204)
        self.assert_reply(self.list_sessions(queue, 0, 9, timestamp(0)), page(1, "b"))
        self.assert_reply(self.list_sessions(queue, 0, 9, timestamp((time.time() + 3600) * 1000)), None, 204)

    def test_a_page_that_is_too_long_is_refused_rather_than_cut(self):
        queue = self.queue_with(requires_session=True)
        self.db.rows("SELECT count(sb.send(%s, 'x', session_id => n::text)) FROM generate_series(1, 10001) n", queue)
        with self.refused(BAD_ARGUMENT, "smaller pages"):
            self.list_sessions(queue, 0, 2**31 - 1)
        self.assertEqual(self.list_sessions(queue, 1, 2**31 - 1).body["skip"], 10001)


class Rules(ManagementTest):
    def add(self, subscription, name, description):
        return self.manage(subscription, "add-rule", {"rule-name": name, "rule-description": description})

    def list_rules(self, subscription, skip=0, top=2**31 - 1):
        return self.manage(subscription, "enumerate-rules", {"skip": int32(skip), "top": int32(top)})

    def test_each_kind_round_trips(self):
        subscription = self.subscription()
        keys = "correlation-id message-id to reply-to label session-id reply-to-session-id content-type".split()
        properties = {"n": int32(1), "at": timestamp(1000), "id": uuid.uuid4()}
        self.add(subscription, "d",
                 {"sql-filter": {"expression": "a > 1"}, "sql-rule-action": {"expression": "SET b = 2"}})
        self.add(subscription, "c", {"sql-filter": {"expression": "1=0"}, "sql-rule-action": None})
        self.add(subscription, "b", {"correlation-filter": dict(zip(keys, keys)) | {"properties": properties}})
        self.assert_reply(self.add(subscription, "a", {"correlation-filter": {"label": "x", "to": None}}), None)

        def rule(name, kind, fields, action=described(NO_ACTION, [])):
            return {"rule-description": described(RULE, [described(kind, fields), action, name])}

        rules = [rule("$Default", TRUE_FILTER, []),
                 rule("a", CORRELATION_FILTER, [None] * 4 + ["x"] + [None] * 3 + [{}]),
                 rule("b", CORRELATION_FILTER, keys + [properties]),
                 rule("c", FALSE_FILTER, []),
                 rule("d", SQL_FILTER, ["a > 1", int32(20)], described(SQL_ACTION, ["SET b = 2", int32(20)]))]
        self.assert_reply(self.list_rules(subscription), {"rules": rules})
        self.assert_reply(self.list_rules(subscription, 1, 2), {"rules": rules[1:3]})
        self.assert_reply(self.manage(subscription, "remove-rule", {"rule-name": "d"}), None)
        self.assert_reply(self.list_rules(subscription, 4), {"rules": []})

    def test_a_correlation_filter_means_what_it_says(self):
        subscription = self.subscription()
        self.add(subscription, "a",
                 {"correlation-filter": {"to": "t", "reply-to": "r", "label": "l", "properties": {"k": "v"}}})
        self.assertEqual(self.db.value("SELECT correlation FROM sb.rules WHERE entity = %s AND name = 'a'",
                                       subscription),
                         {"to_address": "t", "reply_to": "r", "subject": "l", "properties": {"k": "v"}})
        for description in {}, {"label": "l", "properties": {"k": None}}:
            with self.refused(BAD_ARGUMENT):
                self.add(subscription, "wider", {"correlation-filter": description})

    def test_a_rule_with_no_amqp_form_cannot_be_copied_as_another(self):
        for arguments, mention in (({"body_filter": "$.paid == true"}, "paid"),
                                   ({"filter": "a = 1", "body_filter": "$.paid == true"}, "(a = 1) AND BODY"),
                                   ({"filter": "a = 1", "correlation": '{"subject": "x"}'}, "subject"),
                                   ({"correlation": '{"partition_key": "x"}'}, "partition_key")):
            subscription = self.subscription(**arguments)
            shown = self.list_rules(subscription).body["rules"][0]["rule-description"].value[0]
            self.assertEqual(shown.descriptor, SQL_FILTER)
            self.assertIn(mention, shown.value[0])
            with self.refused(BAD_ARGUMENT):
                self.add(subscription, "copy", {"sql-filter": {"expression": shown.value[0]}})

    def test_a_subscription_that_cannot_be_read_still_has_rules(self):
        for settings in {"status": "disabled"}, {"forward_to": self.queue_with()}:
            self.assertEqual(len(self.list_rules(self.subscription(**settings)).body["rules"]), 1)

    def test_a_queue_has_none(self):
        with self.refused("amqp:not-allowed"):
            self.list_rules(self.queue_with())


class BadRequests(ManagementTest):
    # A well-formed request of each kind.
    REQUESTS = {
        "renew-lock": {"lock-tokens": uuids(uuid.uuid4())},
        "peek-message": {"from-sequence-number": 0, "message-count": 1},
        "schedule-message": {"messages": [scheduled(b"x")]},
        "cancel-scheduled-message": {"sequence-numbers": longs(1)},
        "receive-by-sequence-number": {"sequence-numbers": longs(1), "receiver-settle-mode": 1},
        "update-disposition": {"lock-tokens": uuids(uuid.uuid4()), "disposition-status": "completed"},
        "batch-delete-messages": {"message-count": 1, "enqueued-time-utc": END_OF_TIME},
        "renew-session-lock": {"session-id": "a"},
        "set-session-state": {"session-id": "a"},
        "get-session-state": {"session-id": "a"},
        "get-message-sessions": {"last-updated-time": END_OF_TIME, "skip": 0, "top": 1},
        "add-rule": {"rule-name": "r", "rule-description": {"sql-filter": {"expression": "1=1"}}},
        "remove-rule": {"rule-name": "r"},
        "enumerate-rules": {"skip": 0, "top": 1},
    }

    def test_a_missing_or_misshapen_field_is_named(self):
        subscription = self.subscription()
        for operation, request in self.REQUESTS.items():
            for body in None, "text", [request]:
                with self.refused(BAD_ARGUMENT, "body"):
                    self.manage(subscription, operation, body)
            for key in request:
                for value in None, 1.5, b"binary", "nul\0within", [], [1.5], {"a": "map"}:
                    with self.refused(BAD_ARGUMENT, key):
                        self.manage(subscription, operation, request | {key: value})

    def test_values_out_of_range_and_bad_optional_fields(self):
        subscription = self.subscription()
        for operation, key, value in (("peek-message", "message-count", 0),
                                      ("peek-message", "session-id", 1),
                                      ("peek-message", "omit-message-body", "yes"),
                                      ("renew-lock", "lock-tokens", uuids(*[uuid.uuid4()] * 10001)),
                                      ("cancel-scheduled-message", "sequence-numbers", longs(*range(10001))),
                                      ("receive-by-sequence-number", "sequence-numbers", longs(*range(1001))),
                                      ("receive-by-sequence-number", "receiver-settle-mode", 2),
                                      ("update-disposition", "disposition-status", "deferred"),
                                      ("update-disposition", "properties-to-modify", ["a"]),
                                      ("update-disposition", "deadletter-reason", 1),
                                      ("set-session-state", "session-state", "text"),
                                      ("get-message-sessions", "skip", -1),
                                      ("enumerate-rules", "top", 2**31)):
            with self.refused(BAD_ARGUMENT, key):
                self.manage(subscription, operation, self.REQUESTS[operation] | {key: value})

    def test_an_unknown_operation(self):
        with self.refused("amqp:not-implemented", "com.microsoft:make-tea"):
            self.manage(self.queue_with(), "make-tea", {})

    def test_every_operation_ends_with_the_right_to_it(self):
        for loss in ("SELECT sb.drop_access_key('{key.name}')", "DROP ROLE {key.role}",
                     "REVOKE {group} FROM {key.role}", "SELECT sb.revoke('manage', '{group}', '{topic}')"):
            subscription = self.subscription(requires_session=True, lock_duration="1 hour")
            topic = subscription.split("/")[0]
            self.db.call("send", entity=topic, body="x", session_id="a")

            # Its right elsewhere gets it past the check for roles that have none.
            key, group = self.db.create_key("manage", self.queue_with()), self.db.create_key("manage", topic).role
            support.administer(f"GRANT {group} TO {key.role}")
            client = self.connect(key)
            held = {"lock-tokens": uuids(uuid.UUID(bytes_le=client.receiver(subscription, session="a").receive().tag))}
            client.manage(subscription, "renew-session-lock", {"session-id": "a"})
            self.await_listening()  # which, if refused, would end the link and its session

            self.db.connection.execute(loss.format(key=key, group=group, topic=topic))
            for operation, request in self.REQUESTS.items():
                with self.refused(UNAUTHORIZED):
                    client.manage(topic if "schedule" in operation else subscription, operation, request | held)
            self.assertEqual(self.stored(subscription, "state"), ["locked"])

    def test_listings_do_not_pass_off_a_refusal_as_empty(self):
        subscription = self.subscription(requires_session=True)
        stranger = self.connect(self.db.create_key("send"))
        for operation in "enumerate-rules", "get-message-sessions", "peek-message":
            with self.refused(UNAUTHORIZED):
                stranger.manage(subscription, operation, self.REQUESTS[operation])
            with self.refused("amqp:not-found", "could not be found"):
                self.manage(f"{subscription}2", operation, self.REQUESTS[operation])


support.main()
