"""What a receiver may ask of its source.  A link that asks for more is refused, and takes nothing."""

from proton import UNDESCRIBED, Array, Data, symbol, ubyte, uint

import support
from support.client import ACCEPTED, MODIFIED, REJECTED, RELEASED, SESSION_FILTER, SOURCE, TARGET, ClientTest
from support.frames import described, encode

NOT_IMPLEMENTED = "amqp:not-implemented"
FIELDS = ("address durable expiry_policy timeout dynamic dynamic_node_properties distribution_mode filters"
          " default_outcome outcomes capabilities").split()
SELECTOR = {symbol("jms-selector"): described(0x468C00000004, "colour = 'red'")}


def symbols(*names):
    return Array(UNDESCRIBED, Data.SYMBOL, *map(symbol, names))


class Sources(ClientTest):
    def setUp(self):
        self.client = self.connect()

    def receiver(self, deleting=True, **source):
        return self.client.attach(role=True, snd_settle_mode=ubyte(deleting), target=described(TARGET, []),
                                  source=described(SOURCE, [source.get(field) for field in FIELDS]))

    def assert_refused(self, mention, **source):
        queue = self.queue_with("kept")
        for deleting in True, False:
            with self.refused(NOT_IMPLEMENTED, mention):
                self.receiver(deleting, address=queue, **source).receive()
        self.assertEqual(self.stored(queue, "body, state, delivery_count"), [("kept", "active", 0)])

    def test_a_lock_shows_what_its_client_calls_itself(self):
        queue = self.queue_with("by property", "by target", "by container", "odd")
        self.client.attach(role=True, source=described(SOURCE, [queue]), target=described(TARGET, ["link"]),
                           properties={symbol("com.microsoft:receiver-name"): "billing"}).receive()
        for name in "shipping", None, "\u00e9\n" + "x" * 100:
            self.client.receiver(queue, name=name).receive()
        self.assertEqual(self.stored(queue, "consumer"), ["billing", "shipping", "test", "???" + "x" * 60])

    def test_so_does_the_lock_on_a_session(self):
        queue = self.queue_with(requires_session=True)
        self.client.receiver(queue, session="a", name="carts")
        self.assertEqual(self.db.rows("SELECT session_id, consumer FROM sb.sessions WHERE entity = %s", queue),
                         [("a", "carts")])

    def test_browsing(self):
        queue = self.queue_with("kept")
        self.assertEqual(self.receiver(address=queue, distribution_mode=symbol("copy")).receive().message.body, b"kept")
        with self.refused(NOT_IMPLEMENTED, "settled"):
            self.receiver(False, address=queue, distribution_mode=symbol("copy"))
        self.assertEqual(self.stored(queue, "body, state, delivery_count"), [("kept", "active", 0)])
        self.assert_refused("distribution mode", distribution_mode=symbol("unheard-of"))

    def test_filters(self):
        self.assert_refused('filter "jms-selector"', filters=SELECTOR)
        self.assert_refused('filter "no-local"', filters={symbol("no-local"): described(0x468C00000003, [])})
        self.assert_refused("filter", filters={symbol("com.microsoft:session"): None})

    def test_a_selector_beside_a_session(self):
        queue = self.queue_with(requires_session=True)
        self.db.call("send", entity=queue, body="kept", session_id="a")
        with self.refused(NOT_IMPLEMENTED, "jms-selector"):
            self.receiver(address=queue, filters={SESSION_FILTER: "a"} | SELECTOR).receive()
        self.assertEqual(self.client.receiver(queue, session="a").receive().message.body, b"kept")

    def test_a_filter_on_replies(self):
        for address in "$cbs", f"{self.queue_with()}/$management":
            with self.refused(NOT_IMPLEMENTED, "filter"):
                self.receiver(address=address, filters={SESSION_FILTER: "a"})

    def test_default_outcomes_that_keep_a_message_from_returning(self):
        for outcome in described(ACCEPTED, []), described(REJECTED, []), described(MODIFIED, [True, True]):
            self.assert_refused("default outcome", default_outcome=outcome)

    def test_a_queue_taken_for_something_else(self):
        with self.refused("amqp:not-allowed", "not a topic"):
            self.receiver(address=self.queue_with(), capabilities=symbol("topic"))
        self.assert_refused('capability "shared"', capabilities=symbols("queue", "shared"))

    def test_dynamic_nodes(self):
        receiver = self.receiver(dynamic=True)
        address = receiver.attach.source.value[0]
        self.connect().sender(address).send(b"x")
        self.assertEqual(receiver.receive().message.body, b"x")
        receiver.detach()
        self.assertEqual(self.db.rows("SELECT entity FROM sb.entities WHERE entity = %s", address), [])

    def test_dynamic_nodes_that_would_outlast_their_links(self):
        self.assert_refused("dynamic", dynamic=True, durable=uint(1))
        self.assert_refused("dynamic", dynamic=True,
                            dynamic_node_properties={symbol("lifetime-policy"): described(0x2C, [])})

    def test_selectors_that_are_malformed(self):
        for filters in ({symbol("a"): described(0x468C00000004, 1)}, {symbol("a"): described(0x468C00000004, "a\0")},
                        {symbol("a"): described(0x468C00000004, "a =")},
                        SELECTOR | {symbol("a"): described(0x468C00000004, "a")}):
            with self.refused("com.microsoft:argument-error", "selector"):
                self.receiver(address=self.queue_with(), distribution_mode=symbol("copy"), filters=filters)

    def test_the_default_outcome_settles_what_is_left(self):
        for outcome, count in (described(RELEASED, []), 0), (described(MODIFIED, [True]), 1):
            queue = self.queue_with("x")
            receiver = self.receiver(False, address=queue, default_outcome=outcome)
            receiver.receive()
            receiver.detach()
            self.assertEqual(self.stored(queue, "state, delivery_count"), [("active", count)])

    def test_a_link_without_a_source_only_unsubscribes(self):
        with self.refused("amqp:not-found", "durable subscription"):
            self.client.attach(role=True, target=described(TARGET, []))

    def test_a_relay_needs_a_login_and_a_destination(self):
        with self.refused("amqp:unauthorized-access"):
            self.connect_anonymously().sender(None)
        queue, relay = self.queue_with(), self.client.sender(None)

        def send_to(address):
            relay.outcome(relay.post(encode(described(0x73, [None, None, address])) + encode(described(0x75, b"x"))))

        for address in None, "$cbs", f"{queue}/$management":
            with self.refused("com.microsoft:argument-error", '"to"'):
                send_to(address)
        send_to(queue)
        self.assertEqual(self.stored(queue), ["x"])

    def test_what_clients_ask_of_a_plain_queue(self):
        for source in ({"distribution_mode": symbol("move")}, {"filters": {}},
                       {"durable": uint(0), "expiry_policy": symbol("link-detach"), "dynamic": False},
                       {"default_outcome": described(RELEASED, [])},
                       {"default_outcome": described(MODIFIED, [True]), "capabilities": symbols("queue"),
                        "outcomes": symbols("amqp:accepted:list", "amqp:modified:list")}):
            self.assertEqual(self.receiver(address=self.queue_with("x"), **source).receive().message.body, b"x")

    def test_a_subscription_passes_for_a_topic(self):
        self.db.call("create_topic", name="news")
        subscription = self.db.call("create_subscription", topic="news", name="all")
        self.db.call("send", entity="news", body="x")
        self.assertEqual(self.receiver(address=subscription, capabilities=symbol("topic")).receive().message.body, b"x")


support.main()
