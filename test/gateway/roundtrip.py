"""The AMQP types that JavaScript cannot send, and what SQL makes of them.

Messages go as encoded sections, since Proton's Message would drop some of them.
"""

import json
import math
import random
import struct
import uuid
from datetime import datetime, timezone
from decimal import Decimal

from proton import (Array, Data, Delivery, Described, UNDESCRIBED, byte, char, decimal32, decimal64, decimal128,
                    float32, int32, short, symbol, timestamp, ubyte, uint, ulong, ushort)
from proton.reactor import AtMostOnce
from proton.utils import BlockingConnection

import support

HEADER, DELIVERY_ANNOTATIONS, ANNOTATIONS, FIELDS, PROPERTIES, DATA, SEQUENCE, VALUE, FOOTER = range(0x70, 0x79)

UUID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
SECOND = 10_000_000  # in .NET's ticks
DAY = 86400 * SECOND


def encode(value):
    data = Data()
    data.put_object(value)
    return data.encode()


def section(code, value):
    return encode(Described(ulong(code), value))


def joined(sections):
    return b"".join(section(code, value) for code, value in sections)


def sections_of(message):
    """A list of (code, value)."""
    sections = []
    while message:
        data = Data()
        message = message[data.decode(message):]
        data.rewind()
        data.next()
        described = data.get_object()
        sections.append((described.descriptor, described.value))
    return sections


def dotnet(name, value):
    return Described(symbol(f"com.microsoft:{name}"), value)


def wide_decimal(coefficient, exponent):
    return decimal128(((coefficient < 0) << 127 | (exponent + 6176) << 113 | abs(coefficient)).to_bytes(16, "big"))


def instant(*parts):
    return timestamp(datetime(*parts, tzinfo=timezone.utc).timestamp() * 1000)


# A value, its JSON and its type in SQL, and whether it needs the envelope too.
SENT = [
    (None, "null", None, False),
    (True, "true", None, False),
    (ubyte(255), "255", "uint8", False),
    (ushort(65535), "65535", "uint16", False),
    (uint(2**32 - 1), "4294967295", "uint32", False),
    (ulong(0), "0", "uint64", False),
    (ulong(2**64 - 1), "18446744073709551615", "uint64", False),
    (byte(-128), "-128", "int8", False),
    (short(-32768), "-32768", "int16", False),
    (int32(-2**31), "-2147483648", "int32", False),
    (-2**63, "-9223372036854775808", None, False),
    (float32(0.1), "0.1", "float", False),
    (float32(3.4028234663852886e38), "340282350000000000000000000000000000000", "float", False),
    (float32(-math.inf), '"-Infinity"', "float", False),
    (float32(-0.0), "0.0", "float", True),
    (3.0, "3.0", None, False),
    (1.5e-7, "0.00000015", None, False),
    (1.5e300, "15" + "0" * 299, "double", False),
    (math.nan, '"NaN"', "double", False),
    (-math.nan, '"NaN"', "double", True),
    (math.inf, '"Infinity"', "double", False),
    (-0.0, "0.0", None, True),
    (decimal32(0x3200000f), "1.5", "decimal", True),
    (decimal32(0x6cb8967f), "9999999", "decimal", True),
    (decimal32(0x7c000000), '"NaN"', "double", True),
    (decimal64(0xb180000000000005), "-0.05", "decimal", True),
    (wide_decimal(150, -2), "1.50", "decimal", False),
    (wide_decimal(1 - 10**34, 0), "-" + "9" * 34, "decimal", False),
    (wide_decimal(12, 3), "12000", "decimal", True),
    (wide_decimal(1, 50), "1" + "0" * 50, "double", True),
    (wide_decimal(1, 6000), '"Infinity"', "double", True),
    (char("😀"), '"😀"', "char", False),
    (char("\0"), '"\ufffd"', "char", True),
    (timestamp(-1), '"1969-12-31T23:59:59.999Z"', "timestamp", False),
    (timestamp(-62135596800000), '"0001-01-01T00:00:00Z"', "timestamp", False),
    (timestamp(2**63 - 1), '"infinity"', "timestamp", True),
    (UUID, f'"{UUID}"', "uuid", False),
    (b"", '""', "binary", False),
    (b"\0\xff", '"AP8="', "binary", False),
    (symbol("name"), '"name"', None, True),
    ("a\0b", '"a\ufffdb"', None, True),
    (dotnet("uri", "urn:a"), '"urn:a"', "uri", False),
    (dotnet("timespan", 0), '"PT0S"', "duration", False),
    (dotnet("timespan", 2 * DAY), '"P2D"', "duration", False),
    (dotnet("timespan", -90 * SECOND - 1), '"PT-1M-30.0000001S"', "duration", False),
    (dotnet("timespan", 2**63 - 1), '"P10675199DT2H48M5.4775807S"', "duration", False),
    (dotnet("timespan", -2**63), '"P-10675199DT-2H-48M-5.4775808S"', "duration", False),
    (dotnet("datetime-offset", 621355968000000001), '"1970-01-01T00:00:00.0000001Z"', "timestamp", True),
    (Described(ulong(9), short(1)), "1", "int16", True),
]

# JSON and a type from SQL, and the value that arrives.
STORED = [
    ("3", None, 3),
    ("3.0", None, 3.0),
    ("3.0", "short", short(3)),
    ("3", "double", 3.0),
    ("null", "uuid", None),
    ("9223372036854775808", None, ulong(2**63)),
    ("-9223372036854775809", None, wide_decimal(-2**63 - 1, 0)),
    ("1e45", None, 1e45),
    ("0." + "1" * 40, "decimal", wide_decimal(int("1" * 34), -34)),
    ('"\\\\x00FF"', "binary", b"\0\xff"),
    (f'"{str(UUID).upper()}"', "uuid", UUID),
    ('"2030-01-31"', "timestamp", instant(2030, 1, 31)),
    ('"2030-01-31 09:30"', "timestamp", instant(2030, 1, 31, 9, 30)),
    ('"2030-01-31T09:30:00.500999+01:30"', "timestamp", instant(2030, 1, 31, 8, 0, 0, 500000)),
    ('"2030-01-31t09:30:00-000115"', "timestamp", instant(2030, 1, 31, 9, 31, 15)),
    ('"0001-12-31T00:00:00+00:00 BC"', "timestamp", timestamp(-62135596800000 - 86400000)),
    ('"infinity"', "timestamp", timestamp(253402300799999)),
    ('"1970-01-01T01:00:00.0010001+01:00"', "timestamp", dotnet("datetime-offset", 621355968000010001)),
    ('"1970-01-01T00:00:00.0010001Z"', "timestamp", timestamp(1)),
    ('"1.02:00:00.5"', "duration", dotnet("timespan", DAY + 7200 * SECOND + SECOND // 2)),
    ('"-1.02:00:00"', "duration", dotnet("timespan", -DAY - 7200 * SECOND)),
    ('"1.5 Hours"', "duration", dotnet("timespan", 5400 * SECOND)),
    ('"1:30"', "duration", dotnet("timespan", 5400 * SECOND)),
    ('"1:30.5"', "duration", dotnet("timespan", 90 * SECOND + SECOND // 2)),
    ('"P1W"', "duration", dotnet("timespan", 7 * DAY)),
    ('"3 decades"', "duration", "3 decades"),
]


class Encoded:
    """What Proton's sender takes for a message."""

    def __init__(self, message):
        self.message = message

    def send(self, link, tag=None):
        delivery = link.delivery(tag or link.delivery_tag())
        link.stream(self.message)
        link.advance()
        return delivery


class Inbox(list):
    def on_delivery(self, event):
        if event.delivery.readable and not event.delivery.partial:
            self.append(event.link.recv(event.delivery.pending))
            event.delivery.settle()

    def __bool__(self):
        return True  # or Proton puts its own handler in this one's place


class RoundTrip(support.GatewayTest):
    maxDiff = None

    def setUp(self):
        self.queue = self.db.create_queue()
        self.connect()

    def connect(self, product=None):
        self.connection = BlockingConnection(
            f"{self.gateway.host}:{self.gateway.port}", timeout=support.PATIENCE, user=self.key.name,
            password=self.key.key, allowed_mechs="PLAIN", allow_insecure_mechs=True,
            properties=product and {symbol("product"): product})
        self.addCleanup(self.connection.close)
        self.sender = self.connection.create_sender(self.queue)

    def send(self, *sections):
        self.sender.send(Encoded(b"".join(sections)))

    def receive(self, count=1):
        """The sections of each message."""
        inbox = Inbox()
        receiver = self.connection.create_receiver(self.queue, credit=count, handler=inbox, options=AtMostOnce())
        self.connection.wait(lambda: len(inbox) == count)
        receiver.close()
        return [sections_of(message) for message in inbox]

    def peek(self, columns):
        return self.db.rows(f"SELECT {columns} FROM sb.peek(%s, max_messages => 1000)", self.queue)

    def assert_same(self, actual, expected):
        """Python's equality would overlook types, NaNs and the sign of zero."""
        self.assertEqual(encode(actual), encode(expected), f"{actual!r} is not {expected!r}")

    def assert_values(self, values):
        for message, value in zip(self.receive(len(values)), values):
            self.assert_same(dict(message)[PROPERTIES], {"p": value})

    def store(self, value, type_name):
        self.db.rows("SELECT sb.send(%s, properties => %s::jsonb, property_types => %s::jsonb)",
                     self.queue, f'{{"p": {value}}}', type_name and json.dumps({"p": type_name}))

    def test_property_types(self):
        for value, *_ in SENT:
            self.send(section(PROPERTIES, {"p": value}), section(DATA, b""))
        self.assertEqual(self.peek("(properties -> 'p')::text, property_types ->> 'p', envelope IS NOT NULL"),
                         [case[1:] for case in SENT])
        self.assert_values([value for value, *_ in SENT])

    def test_random_numbers_and_times(self):
        draw = random.Random(1)
        kinds = [
            lambda: struct.unpack(">d", draw.randbytes(8))[0],
            lambda: float32(struct.unpack(">f", draw.randbytes(4))[0]),
            lambda: decimal32(draw.getrandbits(32)),
            lambda: decimal64(draw.getrandbits(64)),
            lambda: wide_decimal(draw.randrange(-10**34, 10**34) // 10**draw.randrange(34), draw.randrange(-60, 60)),
            lambda: timestamp(draw.randrange(-2**48, 2**48)),
            lambda: dotnet("timespan", draw.randrange(-2**63, 2**63) >> draw.randrange(64)),
            lambda: dotnet("datetime-offset", draw.randrange(-2**60, 2**62)),
        ]
        sent = [{f"p{n:03}": kind() for n in range(100)} for kind in kinds]
        for properties in sent:
            self.send(section(PROPERTIES, properties))
        for message, properties in zip(self.receive(len(sent)), sent):
            self.assert_same(dict(message)[PROPERTIES], properties)

    def test_values_from_sql(self):
        for value, type_name, _ in STORED:
            self.store(value, type_name)
        self.assert_values([value for *_, value in STORED])

    def test_intervals_in_each_style(self):
        intervals = {"0": 0, "1 year 2 mons 3 days 04:05:06.7": 428 * DAY + 147067 * SECOND // 10,
                     "-1 day -2 hours": -DAY - 7200 * SECOND, "-1 day +2 hours": -DAY + 7200 * SECOND,
                     "1 day -0.5 s": DAY - SECOND // 2, "-100 hours": -360000 * SECOND, "-14 mons": -425 * DAY}
        styles = ["postgres", "postgres_verbose", "sql_standard", "iso_8601"]
        with self.db.connect() as connection:
            for style in styles:
                connection.execute(f"SET IntervalStyle = {style}")
                for interval in intervals:
                    (spelled,) = connection.execute("SELECT to_jsonb(%s::interval)::text", [interval]).fetchone()
                    self.store(spelled, "duration")
        self.assert_values([dotnet("timespan", ticks) for ticks in intervals.values()] * len(styles))

    def test_dotnet_decimals_have_their_value(self):
        cases = [("0c3c0000 00000000 00000000 00000145", "3.25", wide_decimal(325, -2)),
                 ("0c400000 00000000 00000000 00000000", "0", wide_decimal(0, 0)),
                 ("8c400000 ffffffff ffffffff ffffffff", str(1 - 2**96), wide_decimal(1 - 2**96, 0)),
                 ("0c080000 00000000 00000000 00000001", "0." + "0" * 27 + "1", wide_decimal(1, -28))]
        for sent, *_ in cases:
            self.send(section(PROPERTIES, {"p": decimal128(bytes.fromhex(sent))}))
        self.assertEqual(self.peek("properties ->> 'p', property_types ->> 'p'"),
                         [(text, "decimal") for _, text, _ in cases])
        self.assert_values([standard for *_, standard in cases])

    def test_each_sdk_gets_a_decimal_that_it_can_read(self):
        tiny, wide = "0." + "0" * 28 + "1", str(2**96)
        cases = {  # the bytes, or None for a string
            "azsdk-python-servicebus": {
                "3.25": "0c3c0000 00000000 00000000 00000145",
                "-4294967295": "8c400000 00000000 00000000 ffffffff",
                "12345678901.25": f"0c3c0000 00000000 {12345:08x} {67890125:08x}",
                "9" * 25: f"0c400000 {999999999:08x} {99999999:08x} {99999999:08x}",
                "9" * 26: None, tiny: None},
            "Azure.Messaging.ServiceBus": {
                "3.25": "303c0000 00000000 00000000 00000145",
                str(2**96 - 1): "30400000 ffffffff ffffffff ffffffff",
                wide: None, tiny: None},
            "azure-messaging-servicebus": {  # Java
                "3.25": "303c0000 00000000 00000000 00000145",
                wide: "30400001 00000000 00000000 00000000"},
            "MSGolangClient": {"3.25": None},
        }
        for product, values in cases.items():
            self.connect(product)
            for text in values:
                self.store(text, "decimal")
            self.assert_values([decimal128(bytes.fromhex(sent)) if sent else text for text, sent in values.items()])

    def test_go_gets_no_decimal_from_an_envelope(self):
        self.connect("MSGolangClient")
        self.send(section(PROPERTIES, {"p": decimal32(0x3200000f)}))
        self.assert_values(["1.5"])

    def test_dotnet_decimal_that_an_earlier_version_stored_as_zero(self):
        original = section(PROPERTIES, {"p": decimal128(bytes.fromhex("0c3c0000 00000000 00000000 00000145"))})
        self.db.rows("""SELECT sb.send(%s, properties => '{"p": 0.0}', envelope => %s)""",
                     self.queue, b"AMQP\1\0" + original)
        self.assert_values([wide_decimal(325, -2)])

    def test_settlement_keeps_a_datetime_offset(self):
        changes = {"date": timestamp(1000), "last": dotnet("datetime-offset", 3155378975999999999),
                   "whole": dotnet("datetime-offset", 621355968000000000)}
        self.send(section(PROPERTIES, {"last": "before"}))
        receiver = self.connection.create_receiver(self.queue, credit=None)
        receiver.receive()
        delivery = receiver.fetcher.unsettled.popleft()
        delivery.local.failed = True
        delivery.local.annotations = {symbol(name): value for name, value in changes.items()}
        delivery.update(Delivery.MODIFIED)
        delivery.settle()
        receiver.close()
        self.assert_same(dict(self.receive()[0])[PROPERTIES], changes)

    def test_rules_compare_across_types(self):
        properties = {"b": byte(2), "u": ulong(2**64 - 1), "f": float32(2.5), "d": decimal32(0x3200000f), "z": -0.0,
                      "s": symbol("name"), "c": char("n"), "t": timestamp(1000), "span": dotnet("timespan", SECOND),
                      "o": dotnet("datetime-offset", 621355968000000000)}
        topic = self.db.call("create_topic", name="numbers")
        self.db.call("create_subscription", topic=topic, name="all", forward_to=self.queue,
                     action="SET z = 1; SET d = d * 2",
                     filter="b = 2.0 AND u > 9223372036854775807 AND f > b AND d = 1.5 AND z = 0"
                            " AND s = c + 'ame' AND t - o = span")
        self.connection.create_sender(topic).send(Encoded(section(PROPERTIES, properties)))
        self.assertEqual(self.peek("(properties -> 'd')::numeric"), [(Decimal(3),)])

        received = dict(self.receive()[0])[PROPERTIES]
        expected = properties | {"z": 1.0, "d": wide_decimal(30, -1), "RuleName": "$Default"}
        self.assert_same(sorted(map(list, received.items())), sorted(map(list, expected.items())))

    def test_ids(self):
        ids = {"text": "text", "a\0b": "a\ufffdb",
               ulong(2**64 - 1): str(2**64 - 1), UUID: str(UUID), b"\0\xff": "AP8="}
        for value in ids:
            self.send(section(FIELDS, [value, None, None, None, None, value]))
        self.assertEqual(self.peek("message_id, correlation_id"), [(text, text) for text in ids.values()])
        for message, value in zip(self.receive(len(ids)), ids):
            fields = dict(message)[FIELDS]
            self.assert_same([fields[0], fields[5]], [value, value])

    def test_an_empty_id_is_no_id(self):
        for value in "", b"":
            self.send(section(FIELDS, [value, None, None, None, None, ""]))
        generated = [message_id for message_id, _ in self.peek("message_id, correlation_id")]
        self.assertEqual(len(set(generated) - {""}), 2)
        for message, message_id in zip(self.receive(2), generated):
            fields = dict(message)[FIELDS]
            self.assert_same([fields[0], fields[5]], [message_id, ""])

    def test_bodies(self):
        bodies = [
            [],
            [(DATA, b"one"), (DATA, b""), (DATA, b"three")],
            [(SEQUENCE, []), (SEQUENCE, [ubyte(1), [symbol("two")]])],
            [(VALUE, None)],
            [(VALUE, "")],
            [(VALUE, b"bytes")],
            [(VALUE, symbol("name"))],
            [(VALUE, Described(symbol("mine"), "text"))],
            [(VALUE, {ulong(1): Array(UNDESCRIBED, Data.SHORT, short(1), short(2))})],
        ]
        for body in bodies:
            self.send(section(HEADER, []), joined(body))
        for message, body in zip(self.receive(len(bodies)), bodies):
            self.assertEqual(joined(part for part in message if DATA <= part[0] <= VALUE), joined(body))

    def test_every_section_survives_a_copy_in_sql(self):
        sent = {
            HEADER: [True, ubyte(9), None, True, uint(0)],
            DELIVERY_ANNOTATIONS: {ulong(1): [char("c")]},
            FIELDS: [UUID, b"user", "to", "a\0b", "reply", ulong(7), symbol("type"), symbol("gzip"), None,
                     timestamp(5), "group", uint(6), "reply group"],
            PROPERTIES: {"p": symbol("name")},
            SEQUENCE: [1],
            FOOTER: {symbol("digest"): b"\1"},
        }
        self.send(section(ANNOTATIONS, {symbol("mine"): -0.0}), joined(sent.items()))
        copied = ("body, body_bytes, message_id, correlation_id, session_id, subject, content_type, to_address,"
                  " reply_to, reply_to_session_id, properties, property_types, envelope").split(", ")
        arguments = ", ".join(f"{name} => {name}" for name in copied)
        self.db.rows(f"SELECT sb.send(entity, {arguments}) FROM sb.peek(%s)", self.queue)

        for message in map(dict, self.receive(2)):
            self.assert_same(message.pop(ANNOTATIONS)["mine"], -0.0)
            self.assertEqual(joined(message.items()), joined(sent.items()))

    def test_an_envelope_from_sql_cannot_overrule_the_row(self):
        start = b"AMQP\1\0"
        envelopes = [
            b"",
            b"the application's own",
            b"AMQP\2\0" + section(FOOTER, {symbol("later"): 1}),
            b"AMQP\1\1",
            b"AMQP\1\2",
            b"AMQP\1\3",
            b"AMQP\1\4" + section(FOOTER, {symbol("later"): 1}),
            start + section(FOOTER, {symbol("cut"): 1})[:-1],
            start + section(FOOTER, {symbol("long"): "x" * 300_000}),
            start + section(HEADER, ["durable"]),
            start + section(HEADER, [None, None, uint(1), None, uint(9)]),
            start + section(FIELDS, [ulong(1), None, "to", None, None, None, None, None, timestamp(1)]),
            start + section(PROPERTIES, {"p": symbol("other"), "q": 1}),
            start + section(PROPERTIES, {"p": [1]}),
            start + section(VALUE, "another body"),
            start + section(DELIVERY_ANNOTATIONS, {symbol("x-opt-lock-token"): UUID}),
            start + section(ANNOTATIONS, {symbol("x-opt-sequence-number"): 0, "x-opt-deadletter-source": "forged"}),
            start + section(ANNOTATIONS, {symbol("___x-opt-locked-until"): timestamp(1)}).replace(
                b"\xa3\x15___", b"\0\x53\1\xa3\x12"),  # the key is described
            start + section(ANNOTATIONS, {symbol("__proto__"): {"x-opt-locked-until": timestamp(1)}}),
        ]
        body = section(HEADER, [])
        numbers = [self.db.call("send", entity=self.queue, body_bytes=body, message_id="id",
                                properties='{"p": null}', envelope=envelope)
                   for envelope in envelopes]

        for message, number in zip(map(dict, self.receive(len(envelopes))), numbers):
            self.assertIsInstance(message[ANNOTATIONS].pop("x-opt-enqueued-time"), timestamp)
            self.assertEqual(message, {
                HEADER: [None] * 4 + [0],
                ANNOTATIONS: {"x-opt-sequence-number": number, "x-opt-enqueue-sequence-number": number,
                              "x-opt-message-state": 0},
                FIELDS: ["id"],
                PROPERTIES: {"p": None},
                DATA: body,
            })

    def test_bad_messages_are_refused(self):
        deep = []
        for _ in range(40):
            deep = [deep]
        value = b"\0\x53\x77"
        cases = [
            (section(DATA, b"cut")[:-1], "not valid AMQP"),
            (section(VALUE, deep), "nested more than 32 deep"),
            (value + b"\0\x44" * 40 + b"\x40", "nested more than 32 deep"),
            (value + b"\xf0\0\0\0\5\xff\xff\xff\xff\x40", "not valid AMQP"),  # four billion nulls
            (value + b"\xc0\2\2\x40", "not valid AMQP"),  # a list that lacks an element
            (value + b"\xc0\3\1\x40\x40", "not valid AMQP"),  # and one with one too many
            (value + b"\xa1\1\xff", "not valid AMQP"),  # a string that is not UTF-8
            (encode("bare"), "not a section"),
            (section(DATA, "text"), "amqp:data:binary has the wrong type"),
            (section(VALUE, 1) * 2, "repeated or out of place"),
            (section(DATA, b"") + section(FOOTER, {}) + section(DATA, b""), "repeated or out of place"),
            (section(FIELDS, [1.5]), "message-id has the wrong type"),
            (section(ANNOTATIONS, {1.5: 1}), "must be an ASCII symbol or a ulong"),
            (section(ANNOTATIONS, {symbol("x-opt-scheduled-enqueue-time"): "soon"}), "must be a timestamp"),
            (section(ANNOTATIONS, {symbol("x-opt-partition-key"): 1}), "must be a string"),
            (section(PROPERTIES, {1: 1}), "name of a property must be a string"),
            (section(PROPERTIES, {"a": 1, "b": 2}).replace(b"b", b"a"), '"a" is given twice'),
            (section(PROPERTIES, {"a": Array(UNDESCRIBED, Data.LONG, 1)}), "cannot be a list, a map or an array"),
        ]
        for message, reason in cases:
            delivery = self.sender.send(Encoded(message), error_states=[])
            self.assertEqual(delivery.remote_state, Delivery.REJECTED, reason)
            self.assertIn(reason, delivery.remote.condition.description)
        self.assertEqual(self.peek("body"), [])


support.main()
