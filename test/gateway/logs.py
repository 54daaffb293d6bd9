"""Nothing in the server's log, or the gateway's, lets its reader in."""

import base64
import hmac
import os
import re
import urllib.parse
from pathlib import Path
from urllib.parse import quote, unquote

import psycopg

import support
from support.client import UNAUTHORIZED, ClientTest, Refused

NAMESPACE = f"sb://{support.HOST}/"


def signature_of(token):
    return re.search(r"sig=([^&]+)", token)[1]


class Logs(ClientTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        support.administer(*(f"ALTER ROLE {cls.db.gateway_user} SET {setting}" for setting in (
            "log_statement = 'all'", "log_min_duration_statement = 0", "log_parameter_max_length_on_error = -1")))

    def setUp(self):
        self.log_file = Path(os.environ["SBMSG_TEST_SERVER_LOG"])
        self.log_start = self.log_file.stat().st_size

        # One connection, so that a replay through the gateway goes where the proof was made for.
        self.gateway = self.start_gateway("--pool-size", "1")

    def server_log(self):
        return self.log_file.read_bytes()[self.log_start:].decode(errors="replace")

    def assert_not_logged(self, keys, tokens):
        self.gateway.stop()
        signatures = [signature_of(token) for token in tokens]
        self.assertIn("use_access_token", self.server_log())
        for secret in [key.key for key in keys] + signatures + [unquote(signature) for signature in signatures]:
            self.assertNotIn(secret, self.server_log())
            self.assertNotIn(secret, self.gateway.log)
        self.assertNotIn("sig=", self.server_log())
        self.assertNotIn("SharedAccessSignature", self.gateway.log)

    def use_every_way_in(self):
        """Log in, put a token, and set a forward over HTTP.  Returns the tokens."""
        self.assert_served(self.connect())
        client = self.connect_anonymously()
        tokens = [client.authorize(self.key)]
        self.assert_served(client)

        targets = self.queue_with(), self.queue_with()
        source = f"from-{targets[0]}"
        tokens += [support.sign_token(self.key, NAMESPACE + path) for path in (source, *targets)]
        entry = support.queue_entry(f"<ForwardTo>{targets[0]}</ForwardTo>"
                                    f"<ForwardDeadLetteredMessagesTo>{targets[1]}</ForwardDeadLetteredMessagesTo>")
        further = {"ServiceBusSupplementaryAuthorization": tokens[2],
                   "ServiceBusDlqSupplementaryAuthorization": tokens[3]}
        self.assertEqual(self.gateway.status_of("PUT", f"/{source}", tokens[1], entry, further), 201)
        return tokens

    def test_good_tokens_and_keys(self):
        self.assert_not_logged([self.key], self.use_every_way_in())

    def test_what_is_logged_cannot_be_replayed(self):
        self.use_every_way_in()
        proofs = set(re.findall(r"'(SharedAccessSignature [^']+)'", self.server_log()))
        self.assertGreaterEqual(len(proofs), 5)
        replays = [replay for proof in proofs for replay in (proof, proof.replace("proof=", "sig="))]

        with self.db.connect() as other:
            for preparation in "SELECT", "SELECT sb.new_token_challenge()":
                other.execute(preparation)
                for replay in replays:
                    with self.assertRaises(psycopg.errors.InvalidAuthorizationSpecification):
                        other.execute("SELECT sb.use_access_token(%s)", [replay])
        for replay in replays:
            audience = unquote(re.search(r"sr=([^&]+)", replay)[1])
            with self.refused(UNAUTHORIZED, "invalid access token"):
                self.connect_anonymously().put_token(replay, audience)
            self.assertEqual(self.gateway.status_of("GET", "/" + audience.split("/", 3)[3], replay), 401)

    def test_the_documented_proof_for_sql_clients(self):
        manual = Path(__file__).parents[2].joinpath("src/auth/README.md").read_text()
        names = {"base64": base64, "hmac": hmac, "re": re, "urllib": urllib}
        exec(re.search(r"^def with_proof.*?(?=^```)", manual, re.DOTALL | re.MULTILINE)[0], names)

        token = support.sign_token(self.key, NAMESPACE + "orders")
        with psycopg.connect(dbname=self.db.name, user=self.db.gateway_user) as own:
            proof = names["with_proof"](token, own.execute("SELECT sb.new_token_challenge()").fetchone()[0])
            self.assertEqual(own.execute("SELECT scope FROM sb.use_access_token(%s)", [proof]).fetchone(), ("orders",))
        self.assert_not_logged([self.key], [token])

    def test_refused_tokens_and_keys(self):
        key = self.db.create_key("manage")
        mistyped = key._replace(key=key.key[:-1])
        for login in mistyped, key._replace(name=key.key, key=key.name):
            with self.assertRaises(Refused):
                self.connect(login)

        good = support.sign_token(key, NAMESPACE)
        bad = [support.sign_token(mistyped, NAMESPACE), support.sign_token(key, NAMESPACE, 1),
               support.sign_token(key, f"sb://{key.name}:{key.key}@{support.HOST}/"),
               support.sign_token(key, f"Endpoint={NAMESPACE};SharedAccessKey={key.key}"),
               good + "&sig=again", good + "&", good.replace("skn=", "name="), good.replace("&se=", "se="),
               good.replace("SharedAccessSignature", "Bearer"), good.replace("&se=", f"&se={quote(key.key)}")]
        client = self.connect_anonymously()
        for token in bad + [key.key, good.replace("&", "%26")]:
            with self.refused(UNAUTHORIZED):
                client.put_token(token, NAMESPACE)
            self.assertEqual(self.gateway.status_of("GET", "/$Resources/Queues", token), 401)
            self.assertEqual(self.gateway.status_of("PUT", "/new", good, support.queue_entry(),
                                                    {"ServiceBusSupplementaryAuthorization": token}), 401)

        client.put_token(good, NAMESPACE)
        self.db.call("drop_access_key", name=key.name)
        with self.refused(UNAUTHORIZED):
            client.sender(self.queue_with())
        self.assert_not_logged([mistyped], bad + [good])


support.main()
