"""The rows of the views."""

from collections import Counter

from .entities import DEFAULTS, RULE_ARGUMENTS
from .history import retained
from .receiving import is_receivable
from .rights import GUEST
from .state import MAIN, World
from .streams import waiting
from .values import Between, Row


def messages(world):
    rows = []
    for message in sorted(world.messages.values(), key=world.place_in_line):
        row = world.row(message, locked_by=message.lock.pid if world.is_locked(message) else None)
        if message.deferred:
            row["available_at"] = None
        elif message.scheduled:
            row["available_at"] = message.scheduled_at
        elif world.state_of(message) != "active" and (message.pause or message.lock.until > world.now):
            row["available_at"] = message.pause or message.lock.until
        rows.append(row)
    return rows


def history(world: World) -> list[Row]:
    return [world.row(kept.message, state=None, locked_until=None, lock_token=None, outcome=kept.outcome,
                      finished_at=kept.at, finished_by=kept.by) for kept in retained(world)]


def kept(world: World) -> list[Row]:
    """All that is stored for history and streams, also what is only waiting to be trimmed."""
    columns = ("entity", "sequence_number", "enqueued_sequence_number", "body", "properties", "subject", "message_id",
               "hop_count", "enqueued_at", "expires_at")
    messages = sorted((each.message for each in (*world.finished.values(), *world.log.values())),
                      key=world.place_in_line)
    return [Row({column: row[column] for column in columns}) for row in map(world.row, messages)]


def entities(world):
    settings = {name for defaults in DEFAULTS.values() for name in defaults}
    return [Row({name: getattr(entity, name) for name in settings},
                entity=entity.path, kind=entity.kind, created_at=entity.created_at)
            for entity in world.entities.values()]


def rules(world):
    return [Row({argument: rule.get(argument) for argument in RULE_ARGUMENTS}, entity=entity.path, name=name)
            for entity in world.entities.values() for name, rule in entity.rules.items()]


def grants(world):
    return [Row(entity=path, role=GUEST, rights=right) for right, path in world.grants]


def sessions(world):
    counts = Counter((m.entity, m.session_id) for m in world.messages.values()
                     if m.subqueue == MAIN and not m.scheduled and world.entities[m.entity].requires_session)
    locks = {key: lock for key, lock in world.sessions.items() if world.holds(lock)}
    rows = []
    for key in {**counts, **locks, **world.session_states}:
        lock, state = locks.get(key), world.session_states.get(key)
        rows.append(Row(entity=key[0], session_id=key[1], message_count=counts[key], state_size=state and len(state),
                        locked_until=lock and lock.until, locked_by=lock and lock.pid))
    return rows


def stats_row(world, entity):
    """Until the worker has been, a lapsed session's messages may count as locked, and spent ones as active."""
    held = waiting(world, entity) if entity.stream else world.stored_in(entity.path)
    size = world.size_of(entity) + sum(m.size for m in held if entity.stream)
    size = Between(*(size + bound for bound in world.size_of_log(entity, expired=False)))
    states = Counter(map(world.state_of, held))
    lapsed = Counter(world.state_of(m) for m in held if m.lock and m.lock.session and not world.is_locked(m))
    spent = sum(world.state_of(m) == "active" and not is_receivable(world, m) for m in held)
    return Row(
        entity=entity.path, size_bytes=size, scheduled=states["scheduled"],
        active=Between(states["active"] - lapsed["active"] - spent, states["active"]),
        deferred=Between(states["deferred"] - lapsed["deferred"], states["deferred"]),
        locked=Between(states["locked"], states["locked"] + lapsed.total()),
        dead_lettered=sum(m.entity == entity.path and m.subqueue != MAIN for m in world.messages.values()))


def stats(world):
    return [stats_row(world, entity) for entity in world.entities.values()]
