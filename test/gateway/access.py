"""Logins and tokens: who is served, with what, and for how long."""

import contextlib
import time
import uuid

import support
from support.client import UNAUTHORIZED, ClientTest, Refused, data_message

PEEK = {"from-sequence-number": 0, "message-count": 1}


class Logins(ClientTest):
    def test_a_token_serves_after_any_anonymous_start(self):
        for mechanism in "ANONYMOUS", "MSSBCBS", None:
            client = self.connect_anonymously(mechanism=mechanism)
            client.authorize(self.key)
            self.assert_served(client)

    def test_bad_plain_logins_fail_in_sasl(self):
        name, key = self.key.name, self.key.key
        for response in (f"\0{name}\0wrong", f"\0{name}\0{key[:-1]}", f"\0{name}\0", f"\0nobody\0{key}", f"\0\0{key}",
                         f"\0{name}&skn={name}\0{key}", f"{name}\0{key}", ""):
            client = self.dial()
            with self.refused("sasl:1"):
                client.log_in("PLAIN", response.encode())
            self.assertEqual(client.read_to_end(), b"")

    def test_nothing_is_served_without_a_token(self):
        queue, sessions = self.queue_with("x"), self.queue_with(requires_session=True)
        for mechanism in "ANONYMOUS", "MSSBCBS", None:
            client = self.connect_anonymously(mechanism=mechanism)
            for address in queue, f"{queue}/$deadletterqueue", f"{queue}/$management", "missing":
                for attach in client.sender, client.receiver:
                    with self.refused(UNAUTHORIZED):
                        attach(address)
            with self.refused(UNAUTHORIZED):
                client.receiver(sessions, session="a")
        self.assertEqual(self.stored(queue, "state"), ["active"])

    def test_who_may_only_peek_can_open_a_receiver_but_not_receive(self):
        """The Python and Go SDKs open a receiving link before they peek."""
        queue = self.queue_with("x")
        key = self.db.create_key("peek", queue)
        client = self.connect(key)
        refused, later = client.receiver(queue), client.receiver(queue)
        self.assertEqual(len(client.manage(queue, "peek-message", PEEK).body["messages"]), 1)
        with self.refused(UNAUTHORIZED):
            refused.receive()
        self.assertEqual(self.stored(queue, "delivery_count"), [0])

        self.db.call("grant", rights="listen", role=key.role, entity=queue)
        later.flow(2)
        later.next_delivery()
        self.db.call("send", entity=queue, body="y")
        later.next_delivery()

    def test_bad_tokens_give_nothing(self):
        queue = self.queue_with()
        audience = f"sb://{support.HOST}/{queue}"
        good = support.sign_token(self.key, audience, 2**32)
        client = self.connect_anonymously()
        for token in (support.sign_token(self.key._replace(key="wrong"), audience),
                      support.sign_token(self.key._replace(name="nobody"), audience),
                      support.sign_token(self.key, audience, int(time.time()) - 1),
                      good.replace(f"se={2**32}", f"se={2**32 + 1}"),
                      "SharedAccessSignature", ""):
            with self.refused(UNAUTHORIZED):
                client.put_token(token, audience)
            with self.refused(UNAUTHORIZED):
                client.sender(queue)
        client.put_token(good, audience)
        client.sender(queue).send(b"x")

    def test_refused_logins_are_logged(self):
        gateway, wrong = self.start_gateway(), self.key._replace(key="wrong")
        for count, log_in in enumerate((lambda: self.connect(wrong, gateway),
                                        lambda: self.connect_anonymously(gateway).authorize(wrong)), 1):
            with self.assertRaises(Refused):
                log_in()
            self.assertEqual(gateway.log.count("login refused"), count)

    def test_a_token_stays_with_its_connection(self):
        queue = self.queue_with()
        self.connect_anonymously().authorize(self.key)
        with self.refused(UNAUTHORIZED):
            self.connect_anonymously().sender(queue)


class Rights(ClientTest):
    def test_a_token_covers_its_path_and_no_other(self):
        for name in "orders", "orders2", "other":
            self.db.call("create_queue", name=name)
        client = self.connect_anonymously()
        client.authorize(self.key, "orders")
        client.sender("orders").send(b"x")
        client.receiver("orders/$deadletterqueue")
        self.assertEqual(len(client.manage("orders", "peek-message", PEEK).body["messages"]), 1)
        for address in "orders2", "other", "other/$management":
            for attach in client.sender, client.receiver:
                with self.refused(UNAUTHORIZED):
                    attach(address)

    def test_a_bare_name_covers_that_entity(self):
        named, other = self.queue_with(), self.queue_with()
        client, token = self.connect_anonymously(), support.sign_token(self.key, named)
        client.put_token(token, f"sb://{support.HOST}/{named}")
        client.sender(named).send(b"x")
        with self.refused(UNAUTHORIZED, "does not cover"):
            client.put_token(token, f"sb://{support.HOST}/{other}")
        with self.refused(UNAUTHORIZED):
            client.sender(other)
        self.assertEqual(self.gateway.status_of("DELETE", f"/{other}", token), 401)

    def test_a_token_for_management_serves_nothing_else(self):
        queue = self.queue_with("x")
        client = self.connect_anonymously()
        token = client.authorize(self.key, f"{queue}/$management")
        self.assertEqual(len(client.manage(queue, "peek-message", PEEK).body["messages"]), 1)
        for attach in client.sender, client.receiver:
            with self.refused(UNAUTHORIZED):
                attach(queue)
        self.assertEqual(self.gateway.status_of("DELETE", f"/{queue}", token), 401)

    def test_a_forward_under_a_token_for_the_bare_host(self):
        """The JavaScript SDK signs this for an endpoint without a port."""
        entry = support.queue_entry(f"<ForwardTo>{self.queue_with()}</ForwardTo>")
        token = support.sign_token(self.key, "https://bus.example.com/forwarding?api-version=2024-05")
        for name, status in ("orders.eu", 401), ("bus.example.com", 201):
            further = {"ServiceBusSupplementaryAuthorization": support.sign_token(self.key, name)}
            self.assertEqual(self.gateway.status_of("PUT", "/forwarding", token, entry, further), status)

    def test_the_signed_path_counts_rather_than_the_audience(self):
        signed, named = self.queue_with(), self.queue_with()
        client = self.connect_anonymously()
        with self.refused(UNAUTHORIZED):
            client.put_token(support.sign_token(self.key, f"sb://{support.HOST}/{signed}"),
                             f"sb://{support.HOST}/{named}")
            client.sender(named).send(b"x")
        self.assertEqual(self.stored(named), [])

    def test_a_login_has_only_its_roles_rights(self):
        queue = self.queue_with("x")
        sending, listening = (self.connect(self.db.create_key(right, queue)) for right in ("send", "listen"))
        with self.refused(UNAUTHORIZED):
            sending.receiver(queue)
        with self.refused(UNAUTHORIZED):
            sending.manage(queue, "peek-message", PEEK)
        with self.refused(UNAUTHORIZED):
            listening.sender(queue)
        sending.sender(queue).send(b"y")
        self.assertEqual(listening.receiver(queue).receive().message.body, b"x")

    def test_a_lock_token_of_another_entity_is_of_no_use(self):
        own, other = self.queue_with(), self.queue_with("x")
        tokens = {"lock-tokens": [self.db.value("SELECT lock_token FROM sb.receive(%s)", other)]}
        scoped = self.connect_anonymously()
        scoped.authorize(self.key, f"{own}/$management")
        for client in scoped, self.connect(self.db.create_key("listen", own)):
            with self.refused(UNAUTHORIZED):
                client.manage(own, "renew-lock", tokens)
            for status in "completed", "abandoned", "defered", "suspended":
                with self.refused(UNAUTHORIZED):
                    client.manage(own, "update-disposition", tokens | {"disposition-status": status})
        self.assertEqual(self.stored(other, "state"), ["locked"])

    def assert_open_links_stop_working(self, take_away):
        queue = self.queue_with("a", "b")
        key = self.db.create_key("send,listen", queue)
        client = self.connect(key)
        sender, holder, receiver = client.sender(queue), client.receiver(queue), client.receiver(queue)
        held = holder.receive()
        client.manage(queue, "peek-message", PEEK)

        take_away(key, queue)
        for attempt in (lambda: sender.send(b"c"), lambda: holder.settle(held), receiver.receive,
                        lambda: client.manage(queue, "renew-lock", {"lock-tokens": [uuid.UUID(bytes_le=held.tag)]})):
            with self.refused(UNAUTHORIZED):
                attempt()
        self.assertEqual(self.stored(queue, "body, state"), [("a", "locked"), ("b", "active")])

    def test_a_dropped_key(self):
        self.assert_open_links_stop_working(lambda key, queue: self.db.call("drop_access_key", name=key.name))

    def test_a_revoked_right(self):
        self.assert_open_links_stop_working(
            lambda key, queue: self.db.call("revoke", rights="send,listen", role=key.role, entity=queue))

    def test_a_dropped_role(self):
        self.assert_open_links_stop_working(lambda key, queue: support.administer(f"DROP ROLE {key.role}"))

    def test_the_tokens_of_two_keys_do_not_add_up(self):
        queue = self.queue_with("x")
        client = self.connect(self.db.create_key("listen"))
        client.authorize(self.db.create_key("send"), queue)
        client.sender(queue).send(b"y")
        with self.refused(UNAUTHORIZED):
            client.receiver(queue)
        with self.refused(UNAUTHORIZED):
            client.sender(self.queue_with())


class Expiry(ClientTest):
    def before_expiry(self, prepare):
        """Call it with a near expiry, and again with a later one if a slow machine took too long."""
        for lifetime in 2, 8, 32, 128:
            expiry = int(time.time()) + lifetime
            try:
                result = prepare(expiry)
                if time.time() < expiry - 0.1:
                    return result
            except Refused:
                if time.time() < expiry - 0.1:
                    raise
        raise TimeoutError("every token ran out too soon")

    def test_links_end_with_their_token_unless_it_is_renewed(self):
        lapsing, renewed = self.queue_with(), self.queue_with()

        def prepare(expiry):
            client = self.connect_anonymously()
            links = {}
            for queue in renewed, lapsing:
                client.authorize(self.key, queue, expiry)
                links[queue] = client.sender(queue), client.receiver(queue), *client.links_to(f"{queue}/$management")
            client.authorize(self.key, renewed)
            return client, links

        client, links = self.before_expiry(prepare)
        for link in links[lapsing]:
            with self.refused(UNAUTHORIZED):
                link.wait_for_refusal()
        with self.refused(UNAUTHORIZED):
            client.sender(lapsing)

        sender, receiver, *_ = links[renewed]
        sender.send(b"x")
        self.assertEqual(receiver.receive().message.body, b"x")
        self.assertEqual(len(client.manage(renewed, "peek-message", PEEK).body["messages"]), 1)

    def test_a_connection_ends_soon_after_its_last_token(self):
        gateway, queue = self.start_gateway("--auth-timeout", "1"), self.queue_with()

        def prepare(expiry):
            try:
                logged_in, renewed, lapsing = (self.connect(gateway=gateway), self.connect_anonymously(gateway),
                                               self.connect_anonymously(gateway))
                for client in logged_in, renewed, lapsing:
                    client.authorize(self.key, queue, expiry)
            except ConnectionError:  # too slow to authenticate
                return None
            renewed.authorize(self.key, "")
            return logged_in, renewed, lapsing

        *lasting, lapsing = support.until(lambda: self.before_expiry(prepare))
        with self.refused("amqp:connection:forced", "expired"):
            lapsing.wait_for_refusal()
        for client in lasting:
            self.assert_served(client)


class PowerfulGateway(ClientTest):
    """Its own user may do everything, and must lend that to nobody."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        support.administer(f"ALTER ROLE {cls.db.gateway_user} SUPERUSER")

    def test_jobs_that_share_a_transaction_keep_their_own_rights(self):
        gateway, queue = self.start_gateway("--pool-size", "1"), self.queue_with()
        keys = {name: self.db.create_key("send", queue) for name in ("allowed", "revoked", "dropped")}
        senders = {name: self.connect(key, gateway).sender(queue) for name, key in keys.items()}
        self.db.call("revoke", rights="send", role=keys["revoked"].role, entity=queue)
        self.db.call("drop_access_key", name=keys["dropped"].name)

        posts = [(name, sender.post(data_message(name.encode())))
                 for _ in range(30) for name, sender in senders.items()]
        for name, number in posts:
            with contextlib.nullcontext() if name == "allowed" else self.refused(UNAUTHORIZED):
                senders[name].outcome(number)
        self.assertEqual(self.stored(queue), ["allowed"] * 30)

    def test_a_key_without_rights_gets_nothing(self):
        queue, sessions = self.queue_with("x"), self.queue_with(requires_session=True)
        client = self.connect(self.db.create_key(None))
        for attempt in (lambda: client.sender(queue), lambda: client.receiver(queue),
                        lambda: client.receiver(sessions, session="a"),
                        lambda: client.manage(queue, "peek-message", PEEK)):
            with self.refused(UNAUTHORIZED):
                attempt()


support.main()
