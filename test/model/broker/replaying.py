"""Delivering again what was retained."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Optional

from .history import retained
from .mending import undelivered, without_cause
from .rights import find, require
from .routing import Move
from .state import (BAD_ARGUMENT, DISABLED, FULL, MAIN, NOT_FOUND, TOO_LARGE, UNSUITABLE, Entity, Message, World,
                    split_path)


def replayed(world: World, message: Message) -> Message:
    """One that was purged before it was due is scheduled again."""
    fresh = undelivered(message.restarted(world.now) if message.subqueue == MAIN
                        else without_cause(message.restarted(world.now)))
    fresh = fresh._replace(last_error=None, redriven=False)
    if message.scheduled and message.scheduled_at > world.now:
        return fresh._replace(scheduled=True, scheduled_at=message.scheduled_at, expires_at=message.expires_at)
    return fresh


@contextmanager
def within_quota(world: World, target: Entity) -> Iterator[None]:
    """Only what is stored in the target itself needs room there."""
    size = world.size_of(target)
    yield
    world.refuse_if(world.size_of(target) > size and world.exceeds_quota(world.entities[target.root]), FULL)


def deliver(world: World, source: Entity, target: Entity, message: Message) -> bool:
    """Return whether it has made a copy."""
    move = Move(world, "replay", detects_duplicates=False)
    root = world.entities[target.root]
    world.refuse_if(source.root != root.path and message.size > root.max_message_bytes, TOO_LARGE)
    with within_quota(world, target):
        if source.kind == "topic" and root is source:
            move.select(target, move.capped(message, root), ())
        elif message.scheduled:
            move.schedule(target, message, is_sent_anew=target.kind == "queue")
        else:
            move.enter(target, move.renumber(move.capped(message, root), target))
    return move.copies > 0


def replay(world: World, entity: str, since: datetime, until: Optional[datetime] = None,
           destination: Optional[str] = None) -> int:
    world.object_if(until and until < since, BAD_ARGUMENT)
    path, target_subqueue = split_path(destination or split_path(entity)[0])
    target = world.entities.get(path)
    require(world, "manage" if "/subscriptions/" in path else "send", path)
    world.object_if(target is None, NOT_FOUND)
    source, subqueue = find(world, "manage", entity)
    world.object_if(not source.retain, UNSUITABLE)
    world.object_if(source.kind == "topic" and not destination, BAD_ARGUMENT)
    if target:
        world.object_if(target.kind == "topic" or target.stream or target_subqueue != MAIN, UNSUITABLE)
        world.object_if(target.refuses_sends, DISABLED)
    world.refuse_if()

    count = sum(deliver(world, source, target, replayed(world, kept.message))
                for kept in retained(world, source.path + subqueue, since) if until is None or kept.at < until)
    world.events += ["replay"] * count
    return count


def start_at(world: World, subscription: Entity, since: datetime) -> None:
    topic = world.entities[subscription.root]
    world.entities[subscription.path] = subscription._replace(started_late=True)
    for kept in retained(world, topic.path, since):
        if not world.has_expired(kept.message):
            world.events.append("copy for start_at")
            with within_quota(world, subscription):
                move = Move(world, "start_at", first_number=kept.message.number)
                move.select(subscription, move.capped(kept.message, topic), (topic.path,))
