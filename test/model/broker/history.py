"""What entities retain: finished messages, and the log of a topic."""

from datetime import datetime
from typing import Optional

from .rights import GUEST
from .state import Entity, Kept, Message, World


def finish(world: World, message: Message, outcome: str) -> None:
    """Note that a message has left its entity for good."""
    entity = world.entities[message.entity]
    if entity.retain and entity.kind != "topic":
        world.events.append(f"history: {outcome}")
        by = None if outcome == "expired" else GUEST if world.as_guest else world.superuser
        world.finished[object()] = Kept(message, outcome, world.now, by)


def delete(world: World, message: Message, outcome: str) -> None:
    world.remove(message)
    finish(world, message, outcome)


def streams_of(world: World, topic: Entity) -> list[Entity]:
    return [subscription for subscription in world.subscriptions(topic) if subscription.stream]


def keeps_log(world: World, topic: Entity) -> bool:
    return bool(topic.retain or streams_of(world, topic))


def publish(world: World, message: Message) -> None:
    """A log has no dead-letter queue, so there a message that must not be lost does not expire."""
    topic = world.entities[message.entity]
    if message.redriven:
        message = message._replace(expires_at=None, redriven=False)
    world.log[message.key] = Kept(message, "published", topic.retain and world.now)
    for stream in streams_of(world, topic):
        world.positions[stream.path] = world.positions[stream.path].with_unread(message.key)


def is_retained(world: World, kept: Kept) -> bool:
    retain = world.entities[kept.message.entity].retain
    return bool(retain and kept.at and kept.at > world.now - retain)


def retained(world: World, path: Optional[str] = None, since: Optional[datetime] = None) -> list[Kept]:
    """In the order of their numbers."""
    rows = [kept for kept in (*world.finished.values(), *world.log.values())
            if is_retained(world, kept) and path in (None, kept.message.path) and (since is None or since <= kept.at)]
    return sorted(rows, key=lambda kept: world.place_in_line(kept.message))


def is_needed(world: World, kept: Kept) -> bool:
    return is_retained(world, kept) or (world.is_unread(kept.message.key) and not world.has_expired(kept.message))


def trim(world: World) -> None:
    """Forget what the engine has trimmed, if it was free to."""
    for table in (world.finished, world.log):
        for key, kept in list(table.items()):
            message = kept.message
            if not is_needed(world, kept) and (message.path, world.known.get(message.number)) not in world.still_kept:
                world.events.append("trimming of " + ("a log" if table is world.log else "history"))
                del table[key]


def untrimmed(world: World) -> list[Kept]:
    return [kept for kept in (*world.finished.values(), *world.log.values()) if not is_needed(world, kept)]
