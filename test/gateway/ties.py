"""What belongs to one connection cannot be reached from another by the functions that the gateway calls."""

import psycopg
from proton import symbol, ubyte, uint

import support
from support.client import SOURCE, TARGET, ClientTest
from support.frames import described

UNSUITABLE = "SB010"


class Ties(ClientTest):
    def setUp(self):
        self.client = self.connect()

    def temporary(self, kind):
        target = described(TARGET, [None, None, None, None, True, None, symbol(f"temporary-{kind}")])
        return self.client.sender(None, target).attach.target.value[0]

    def subscribe(self, topic):
        """Durably, and without sharing.  Gives the link and the subscription's path."""
        link = self.client.attach(role=True, snd_settle_mode=ubyte(1), target=described(TARGET, []),
                                  source=described(SOURCE, [topic, uint(1)] + [None] * 8 + [symbol("topic")]))
        return link, self.db.value("SELECT entity FROM sb.entities WHERE starts_with(entity, %s)", f"{topic}/")

    def assert_out_of_reach(self, path, reason):
        for statement in "SELECT sb.receive(%s)", "SELECT sb._tie(1, %s)":
            with self.db.connect() as other, self.assertRaisesRegex(psycopg.Error, reason) as caught:
                with other.transaction():
                    other.execute("SELECT sb._act_for_client()")
                    other.execute(statement, [path])
            self.assertEqual(caught.exception.sqlstate, UNSUITABLE)

    def test_a_temporary_queue_of_a_client(self):
        queue = self.temporary("queue")
        self.db.call("send", entity=queue, body="reply")
        self.assert_out_of_reach(queue, "another connection")
        with self.refused("amqp:not-allowed", "another connection"):
            self.connect().receiver(queue)
        self.assertEqual(self.client.receiver(queue).receive().message.body, b"reply")

    def test_an_unshared_subscription_of_a_client(self):
        topic = self.db.call("create_topic", name="news")
        link, subscription = self.subscribe(topic)
        self.db.call("send", entity=topic, body="event")
        self.assert_out_of_reach(subscription, "another consumer")
        self.assertEqual(link.receive().message.body, b"event")

    def test_what_belongs_to_a_connection_of_the_same_role(self):
        topic = self.db.call("create_topic", temporary=True)
        self.assert_out_of_reach(self.db.call("create_queue", temporary=True), "another connection")
        self.assert_out_of_reach(self.db.call("create_subscription", topic=topic, name="all"), "another connection")

    def test_a_tie_that_is_made_again_after_a_rollback(self):
        make = "SELECT sb._tie(1, sb.create_queue(temporary => true))"
        with self.db.connect() as gateway:
            with gateway.transaction(force_rollback=True):
                gateway.execute(make)
            [queue] = gateway.execute(make).fetchone()
            gateway.execute("SELECT sb._untie(1)")
            self.assertEqual(self.db.rows("SELECT entity FROM sb.entities WHERE entity = %s", queue), [])


support.main()
