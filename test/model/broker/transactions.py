"""Transactions and savepoints, and the little that outlasts a rollback."""

from typing import NamedTuple

from .retries import count_rollback
from .state import World


class Savepoint(NamedTuple):
    tables: dict
    deliveries: int


def savepoint(world):
    tables = {name: dict(getattr(world, name)) for name in World.TABLES}
    world.savepoints += (Savepoint(tables, len(world.deliveries)),)


def release_savepoint(world):
    world.savepoints = world.savepoints[:-1]


def commit(world):
    for message in list(world.messages.values()):
        if message.lock and message.lock.uncommitted:
            world.put(message._replace(lock=message.lock.committed()))
    world.sessions = {key: lock.committed() for key, lock in world.sessions.items()}
    world.savepoints = world.deliveries = ()


def rollback_to_savepoint(world):
    """Return to the latest savepoint, which stays."""
    saved = world.savepoints[-1]
    for name, table in saved.tables.items():
        setattr(world, name, dict(table))
    undone = [delivery._replace(rolled_back_at=delivery.rolled_back_at or world.now)
              for delivery in world.deliveries[saved.deliveries:]]
    world.deliveries = (*world.deliveries[:saved.deliveries], *undone)

    for delivery in {delivery.key: delivery for delivery in undone}.values():
        message = world.messages.get(delivery.key)

        # The count is lost if the message was sent with "via" and its activation is undone too.
        if message and not (message.scheduled and message.hop_count):
            world.events.append("delivery rolled back")
            count_rollback(world, message, delivery)


def rollback(world):
    world.savepoints = world.savepoints[:1]
    rollback_to_savepoint(world)
    world.savepoints = world.deliveries = ()


def rollback_prepared(world):
    world.deliveries = tuple(delivery._replace(prepared=not delivery.rolled_back_at) for delivery in world.deliveries)
    rollback(world)
