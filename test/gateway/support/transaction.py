"""AMQP transactions, for the client of support.client."""

import time
import uuid

from proton import UNDESCRIBED, Array, Data, Message, symbol, timestamp

from support.client import ACCEPTED, REJECTED, VALUE, Refused, data_message
from support.frames import described, encode, frame

COORDINATOR, DECLARE, DISCHARGE, DECLARED, TRANSACTIONAL = range(0x30, 0x35)

ROLLED_BACK = "amqp:transaction:rollback"
TIMED_OUT = "amqp:transaction:timeout"
UNKNOWN_ID = "amqp:transaction:unknown-id"


def open_coordinator(client):
    return client.sender(None, target=described(COORDINATOR, [symbol("amqp:local-transactions")]))


def control_message(kind, *fields):
    return encode(described(VALUE, described(kind, list(fields))))


def lock_tokens(*deliveries):
    return Array(UNDESCRIBED, Data.UUID, *(uuid.UUID(bytes_le=bytes(each.tag)) for each in deliveries))


def to_schedule(*bodies, seconds=3600):
    annotations = {symbol("x-opt-scheduled-enqueue-time"): timestamp(int(time.time() + seconds) * 1000)}
    return {"messages": [{"message": Message(body=body, inferred=True, annotations=annotations).encode()}
                         for body in bodies]}


class Transaction:
    """One that is declared on this coordinator's link.  Its methods wait for their answers."""

    def __init__(self, coordinator):
        self.coordinator, self.client = coordinator, coordinator.client
        answer = self.answer_to(coordinator, coordinator.post(control_message(DECLARE)))
        assert answer.settled and answer.state.descriptor == DECLARED, answer
        [self.id] = answer.state.value

    def answer_to(self, link, number, role=True):
        answer = self.client.expect(lambda f: f.kind == "disposition" and f.role == role and f.first == number
                                    and f.state.descriptor in (REJECTED, DECLARED, TRANSACTIONAL), link, keep=True)
        if answer.last == number:
            self.client.unclaimed.remove(answer)
        if answer.state.descriptor == REJECTED:
            raise Refused.of(answer.state.value[0])
        return answer

    def state(self, outcome=None, fields=()):
        return described(TRANSACTIONAL, [self.id, described(outcome, list(fields))] if outcome else [self.id])

    def post(self, sender, message, **fields):
        answer = self.answer_to(sender, sender.post(message, state=self.state(), **fields))
        assert answer.settled and answer.state == self.state(ACCEPTED), answer

    def send(self, sender, *bodies):
        for body in bodies:
            self.post(sender, data_message(body))

    def settle(self, receiver, delivery, outcome=ACCEPTED, fields=()):
        """As the Azure SDKs do."""
        self.client.write(frame("disposition", role=True, first=delivery.id, state=self.state(outcome, fields)))
        answer = self.answer_to(receiver, delivery.id, role=False)
        assert not answer.settled and answer.state == self.state(outcome), answer

    def acknowledge(self, delivery):
        """As JMS does, which awaits no answer."""
        self.client.write(frame("disposition", role=True, first=delivery.id, settled=True, state=self.state(ACCEPTED)))

    def manage(self, entity, operation, body):
        """The body of the reply to a request that succeeds."""
        address = f"{entity}/$management"
        requests, replies = self.client.links_to(address)
        request = self.client.request_message(address, body, operation=f"com.microsoft:{operation}")
        requests.post(request.encode(), settled=True, state=self.state())
        reply = replies.receive().message
        if (status := reply.properties["statusCode"]) not in (200, 204):
            raise Refused(reply.properties["errorCondition"], reply.properties["statusDescription"], status)
        return reply.body

    def post_discharge(self, fail=False):
        return self.coordinator.post(control_message(DISCHARGE, self.id, fail))

    def commit(self):
        self.coordinator.outcome(self.post_discharge())

    def roll_back(self):
        self.coordinator.outcome(self.post_discharge(fail=True))
