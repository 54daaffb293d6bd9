"""AMQP frames on a plain socket.  Proton only encodes and decodes the values."""

import socket
import struct
from types import SimpleNamespace

from proton import Data, Described, ulong

from support import PATIENCE

SASL_HEADER = b"AMQP\x03\x01\x00\x00"
AMQP_HEADER = b"AMQP\x00\x01\x00\x00"

# Each one's descriptor and fields.
PERFORMATIVES = {
    "open": (0x10, "container_id hostname max_frame_size channel_max idle_time_out outgoing_locales"
                   " incoming_locales offered_capabilities desired_capabilities properties"),
    "begin": (0x11, "remote_channel next_outgoing_id incoming_window outgoing_window handle_max"),
    "attach": (0x12, "name handle role snd_settle_mode rcv_settle_mode source target unsettled incomplete_unsettled"
                     " initial_delivery_count max_message_size offered_capabilities desired_capabilities properties"),
    "flow": (0x13, "next_incoming_id incoming_window next_outgoing_id outgoing_window handle delivery_count"
                   " link_credit available drain echo properties"),
    "transfer": (0x14, "handle delivery_id delivery_tag message_format settled more rcv_settle_mode"
                       " state resume aborted"),
    "disposition": (0x15, "role first last settled state"),
    "detach": (0x16, "handle closed error"),
    "end": (0x17, "error"),
    "close": (0x18, "error"),
    "sasl_mechanisms": (0x40, "mechanisms"),
    "sasl_init": (0x41, "mechanism initial_response"),
    "sasl_outcome": (0x44, "code"),
}
KINDS = {code: kind for kind, (code, _) in PERFORMATIVES.items()}


def described(code, value):
    return Described(ulong(code), value)


def encode(*values):
    data = Data()
    for value in values:
        data.put_object(value)
    return data.encode()


def decode(encoded):
    """The first value, and the bytes that follow it."""
    data = Data()
    size = data.decode(encoded)
    data.rewind()
    data.next()
    return data.get_object(), encoded[size:]


def raw_frame(body, channel=0, is_sasl=False):
    return struct.pack(">IBBH", 8 + len(body), 2, is_sasl, channel) + body


def frame(kind, channel=0, payload=b"", **fields):
    code, names = PERFORMATIVES[kind]
    values = [fields.pop(name, None) for name in names.split()]
    assert not fields, f"{kind} has no {fields}"
    return raw_frame(encode(described(code, values)) + payload, channel, kind.startswith("sasl"))


class Wire:
    """A connection to a test's gateway.  Once it is closed, reading raises ConnectionError."""

    def __init__(self, gateway, tls=None):
        self.socket = socket.create_connection((gateway.host, gateway.port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=gateway.host)
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()

    def write(self, data):
        self.socket.sendall(data)

    def read(self, size):
        data = self.input.read(size)
        if len(data) < size:
            raise ConnectionError("the gateway closed the connection")
        return data

    def read_frame(self):
        body = b""
        while not body:  # a heartbeat is empty
            size, offset, _, channel = struct.unpack(">IBBH", self.read(8))
            body = self.read(size - 8)[offset * 4 - 8:]
        performative, payload = decode(body)
        kind = KINDS[performative.descriptor]
        names = PERFORMATIVES[kind][1].split()
        fields = dict.fromkeys(names) | dict(zip(names, performative.value))
        return SimpleNamespace(kind=kind, channel=channel, payload=payload, size=size,
                               field_count=len(performative.value), **fields)

    def read_to_end(self):
        """Wait for the gateway to hang up, and return what it still said."""
        data = bytearray()
        try:
            while chunk := self.input.read1():
                data += chunk
        except ConnectionError:
            pass
        return bytes(data)
