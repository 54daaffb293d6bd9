"""What time brings about: activation, expiry, dead-lettering and draining.

The manual does not say when these happen, only that a receive may do them for
its own entity and that the worker does them in the end.
"""

from typing import Callable, NamedTuple

from . import history, streams
from .retries import count_rollback, retry_pause
from .routing import Move, has_room, is_in_line
from .state import DEAD, MAIN, Message, World
from .values import Between, matches


class Chore(NamedTuple):
    do: Callable
    message: Message
    line: object = None     # chores of one line are done in order
    owed: bool = True       # by the worker


def exhaust(world, message, line=None):
    entity = world.entities[message.entity]
    world.remove(message)
    Move(world).dead_letter(entity, message, "MaxDeliveryCountExceeded",
                            f"Message could not be consumed after {entity.max_delivery_count} delivery attempts.")


def without_undone_delivery(message):
    """Ending a session lock that a rollback restored may forget the later delivery."""
    return message._replace(delivery_count=message.lock.delivery_count, rolled_back=None, last_delivery=False)


def expire(world, message, line=None):
    entity = world.entities[message.entity]
    if message.rolled_back and message.lock and message.lock.session and not world.either():
        message = without_undone_delivery(message)
    world.remove(message)
    if message.deferred or message.redriven:
        world.events.append(f"expiry of a {'deferred' if message.deferred else 'redriven'} message")
    if entity.dead_letter_on_expiry or message.redriven:
        Move(world).dead_letter(entity, message, "TTLExpiredException", "The message expired and was dead lettered.")
    else:
        world.events.append("expiry")
        history.finish(world, message, "expired")


def activate(world, message, line):
    entity = world.entities[message.entity]
    world.events.append("activation")
    world.remove(message)
    move = Move(world, line)

    # A default_ttl that was set in the meantime applies only if the message travels on.
    step = move.enter if entity.kind == "topic" or entity.forward_to else move.go_on
    due = move.renumber(message.restarted(world.now), entity)._replace(key=message.key)

    # One that was moved here has had its new number.
    step(entity, due if message.number is message.first_number else due._replace(number=message.number))

    # A pause runs from when the rollback is noticed, and ROLLBACK PREPARED tells nobody.
    active = world.messages.get(message.key)
    if active and active.rolled_back and active.rolled_back.prepared and world.either():
        count_rollback(world, active, active.rolled_back._replace(rolled_back_at=world.now))


def drain(world, message, line):
    world.events.append("drain")
    world.remove(message)
    source = world.entities[message.entity]
    move = Move(world, line, draining=source.path, detects_duplicates=not message.redriven)

    # If it is refused, it is dead-lettered as a new message.
    message = move.capped(move.renumber(message.restarted(world.now), source), source)
    message = message._replace(delivery_count=0)
    move.move_on(source, message, lambda: move.forward(source, message, (source.path,)))


def drain_dead_letter(world, message, line):
    world.remove(message)
    if not Move(world, line).forward_dead_letter(world.entities[message.entity], message):
        world.put(message)


def can_leave(world, dead_letter):
    trial = world.copy()
    trial.choose = lambda n: 0
    trial.remove(dead_letter)
    trial.last_removed = None
    return Move(trial).forward_dead_letter(world.entities[dead_letter.entity], dead_letter)


def is_due(world, message):
    return message.scheduled and message.scheduled_at <= world.now


def chores_for(world, message):
    entity = world.entities[message.entity]
    if world.is_locked(message):
        return
    line = (message.path, "drain") if is_in_line(message) else None
    if message.number not in world.known:
        line = message.number.line
    if message.scheduled:
        if is_due(world, message) and not (entity.kind == "topic" and entity.refuses_sends):
            yield Chore(activate, message, (message.path, "activation", entity.requires_session and message.session_id))
    elif message.subqueue == MAIN:
        if world.is_used_up(message):
            yield Chore(exhaust, message, owed=message.last_delivery)
        if not world.has_expired(message):
            if entity.forward_to:
                yield Chore(drain, message, line)
        else:
            yield Chore(expire, message)
    elif message.subqueue == DEAD and entity.forward_dead_letters_to and can_leave(world, message):
        # A duplicate needs no room, but the worker may wait for some.  What a receiver has set aside may stay.
        fits = has_room(world, world.entities[entity.forward_dead_letters_to], message)
        is_set_aside = world.state_of(message) != "active"
        yield Chore(drain_dead_letter, message, line if fits else None, owed=fits and not is_set_aside)


def pending(world, path=None):
    """The chores that a receiver may do next in one entity, or the worker in all."""
    messages = [m for m in world.messages.values() if path in (None, m.entity)]
    messages.sort(key=lambda m: (m.scheduled, m.scheduled and m.scheduled_at, world.place_in_line(m)))
    firsts = {}
    for message in messages:
        for chore in chores_for(world, message):
            if path is None or chore.do is not drain_dead_letter:
                firsts.setdefault((message.path, chore.line) if chore.line else object(), chore)
    return list(firsts.values())


def line_up(world):
    """An entity that forwards may make a deferred or pausing message active, before it moves it."""
    for message in list(world.messages.values()):
        if (message.pause or message.deferred) and world.entities[message.entity].forward_of(message.subqueue):
            row = world.still_stored.get((message.path, world.known.get(message.number)))
            if row and row["available_at"] and (message.deferred or row["available_at"] < message.pause.earliest):
                world.put(message._replace(pause=None, deferred=False))


def end_lapsed_sessions(world):
    """The retry pause that follows a session's lapse shows only once somebody has ended its lock."""
    for message in list(world.messages.values()):
        if message.lock and message.lock.session and not world.is_locked(message):
            row = world.still_stored.get((message.path, world.known[message.number]))
            if row and message.rolled_back and row["delivery_count"] == message.lock.delivery_count:
                if message.delivery_count > message.lock.delivery_count:
                    message = world.put(without_undone_delivery(message))
            pause = retry_pause(world.entities[message.entity], message, message.lock.until)
            if row and pause and matches(pause, row["available_at"], {}):
                world.put(message._replace(lock=None, pause=Between(row["available_at"], row["available_at"])))


def catch_up(world, path=None):
    """Do those chores that the engine has done: their messages are no longer where they were."""
    line_up(world)
    end_lapsed_sessions(world)
    while True:
        evident, possible = [], []
        for chore in pending(world, path):
            message = chore.message
            if message.number in world.known:
                row = world.still_stored.get((message.path, world.known[message.number]))
                if row is None or (message.scheduled and row["enqueued_at"] != message.enqueued_at):
                    evident.append(chore)
            elif any((row["entity"], row["body"], row["hop_count"]) == (message.path, message.body, message.hop_count)
                     for row in world.still_stored.values()):
                possible.append(chore)
            else:
                evident.append(chore)
        options = evident + possible if evident else [None] + possible
        chore = options[world.choose(len(options))]
        if chore is None:
            return
        chore.do(world, chore.message, chore.line)


def activate_next(world, entity, session_id=None):
    for chore in pending(world, entity.path):
        if chore.do is activate and session_id in (None, chore.message.session_id):
            activate(world, chore.message, chore.line)
            return True
    return False


def owed(world):
    world = world.copy()
    world.choose = lambda n: 0
    return [chore for chore in pending(world) if chore.owed]


def work(world: World) -> None:
    """A round of the worker."""
    streams.pass_unselected(world)
    history.trim(world)
    catch_up(world)
