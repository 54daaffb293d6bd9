"""Settling and renewing."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import background, history
from .receiving import check_issuer, issuer_of, keep_session, lease
from .retries import count_rollback, retry_pause
from .routing import Move
from .rules import with_properties
from .state import LOCK_LOST, MAIN, SESSION_LOST, UNSUITABLE, Message, World
from .values import AnyOrder, Between


def holder_of(world, token):
    """The message that a token still locks, or None."""
    return next((m for m in world.messages.values() if world.is_locked(m) and m.lock.token is token), None)


@contextmanager
def settling(world, token, properties=None):
    """Yield the message as it was when it was locked, with the caller's changes."""
    check_issuer(world, token)
    message = holder_of(world, token)
    world.object_if(not issuer_of(world, token), LOCK_LOST)
    world.refuse_if(message is None, SESSION_LOST if token.in_session else LOCK_LOST)
    with ending_lock(world, message) as message:
        yield with_properties(message, **properties or {})


@contextmanager
def ending_lock(world: World, message: Message) -> Iterator[Message]:
    keep_session(world, message.lock.session)
    if message.lock.until <= world.now:
        world.events.append("settlement of an overdue lock by its own transaction")

    yield message._replace(delivery_count=message.lock.delivery_count, rolled_back=None)

    # A rollback has restored this lock.  The later delivery that it undid may go on counting, or not.
    settled = world.messages.get(message.key)
    if message.rolled_back and settled and settled.subqueue == MAIN and world.either():
        count_rollback(world, settled, message.rolled_back)
    background.line_up(world)


def give_back(world, message):
    world.put(message._replace(lock=None, last_delivery=False))
    if world.is_used_up(message):
        background.exhaust(world, message)
    elif world.has_expired(message) and world.either():
        background.expire(world, message)


def complete(world, lock_token):
    with settling(world, lock_token) as message:
        history.delete(world, message, "completed")


def complete_batch(world, lock_tokens):
    holders = [holder_of(world, token) for token in lock_tokens]
    for token, message in zip(lock_tokens, holders):
        if message or world.either():
            check_issuer(world, token)
    world.refuse_if()
    for message in filter(None, holders):
        keep_session(world, message.lock.session)
        history.delete(world, message._replace(delivery_count=message.lock.delivery_count), "completed")
    return AnyOrder(token for token, message in zip(lock_tokens, holders) if message is None)


def abandon(world, lock_token, delay=None, error=None, properties=None):
    with settling(world, lock_token, properties) as message:
        pause = retry_pause(world.entities[message.entity], message, world.now)
        if delay and not message.deferred:
            pause = Between(world.now + delay, world.now + delay)
        give_back(world, message._replace(pause=pause, last_error=error or message.last_error))


def give_back_uncounted(world: World, message: Message) -> None:
    give_back(world, message._replace(delivery_count=message.delivery_count - (message.subqueue == MAIN), pause=None))


def release(world, lock_token):
    with settling(world, lock_token) as message:
        give_back_uncounted(world, message)


def release_message(world: World, locked: Message) -> None:
    with ending_lock(world, locked) as message:
        give_back_uncounted(world, message)


def defer(world, lock_token, properties=None):
    with settling(world, lock_token, properties) as message:
        give_back(world, message._replace(deferred=True, pause=None))
        return message.number


def dead_letter(world, lock_token, reason=None, description=None, properties=None):
    world.object_if(lock_token.subqueue != MAIN, UNSUITABLE)
    with settling(world, lock_token, properties) as message:
        world.remove(message)
        Move(world).dead_letter(world.entities[message.entity], message, reason, description)


def renew_lock(world, lock_token, lock_duration=None):
    world.object_if(lock_token.in_session, UNSUITABLE)
    with settling(world, lock_token) as message:
        until = world.now + (lock_duration or message.lock.duration)
        lease(world, message, message.lock.renewed(until))
        return until
