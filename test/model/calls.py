"""The routines under test: each one's model, and how it is called in SQL."""

from typing import NamedTuple

from broker import entities, mending, receiving, replaying, rights, sending, sessions, settling, streams
from broker.values import Opaque
from database import literal


def by_name(*functions):
    return {function.__name__: function for function in functions}


RETURN_NOTHING = by_name(
    entities.alter_entity, entities.drop_entity, entities.create_rule, entities.drop_rule,
    sending.cancel_scheduled, settling.complete, settling.abandon, settling.release, settling.dead_letter,
    sessions.set_session_state, sessions.close_session, rights.grant, rights.revoke, mending.edit, streams.seek)
RETURN_A_VALUE = by_name(
    entities.create_queue, entities.create_topic, entities.create_subscription, sending.send,
    settling.complete_batch, settling.defer, settling.renew_lock, sessions.renew_session, sessions.get_session_state,
    rights.has_right, mending.redrive, mending.purge, mending.move, mending.reschedule, mending.unlock,
    replaying.replay)
RETURN_ROWS = by_name(
    sending.send_batch, sending.explain_route, receiving.receive, receiving.receive_deferred, receiving.peek,
    sessions.accept_session)
PROCEDURES = by_name(receiving.wait)
MODELS = {**RETURN_NOTHING, **RETURN_A_VALUE, **RETURN_ROWS, **PROCEDURES}

CASTS = {"body": "::text", "bodies": "::text[]"}
KEYWORDS = {"position": '"position"'}


def resolve(value, known):
    if isinstance(value, list):
        return [resolve(item, known) for item in value]
    return known[value] if isinstance(value, Opaque) else value


class Call(NamedTuple):
    name: str
    arguments: dict
    as_guest: bool = False
    guarded: bool = False   # by a savepoint of its own, if it is in a transaction

    def text(self, known):
        arguments = ", ".join(f"{KEYWORDS.get(name, name)} => {literal(resolve(value, known))}{CASTS.get(name, '')}"
                              for name, value in self.arguments.items())
        return f"sb.{self.name}({arguments})"

    def on_engine(self, connection, text):
        if self.name in PROCEDURES:
            return connection.value(f"CALL {text}")
        rows = connection.rows(text)
        if self.name in RETURN_ROWS:
            return [row for row in rows if row.get("outcome") != "duplicate"]
        return rows[0][self.name] if self.name in RETURN_A_VALUE else None

    def on_model(self, world):
        return MODELS[self.name](world, **self.arguments)
