"""Receiving, peeking and waiting."""

from . import background, history, streams
from .controls import allowed, charge
from .retries import retry_pause
from .rights import find, require
from .state import (BAD_ARGUMENT, DISABLED, MAIN, NO_MESSAGE, NOT_FOUND, SESSION_LOST, UNSUITABLE, Delivery, Lock,
                    split_path)
from .values import AnyOrder, Token


def find_source(world, path, right="listen", allow_disabled=False):
    entity, subqueue = find(world, right, path)
    world.object_if(entity.kind == "topic" and not (right == "peek" and subqueue == MAIN), UNSUITABLE)
    world.object_if(entity.forward_to and subqueue == MAIN, UNSUITABLE)
    world.object_if(entity.refuses_receives and not allow_disabled, DISABLED)
    return entity, subqueue


def is_receivable(world, message):
    return world.state_of(message) == "active" and not world.has_expired(message) and not world.is_used_up(message)


def issuer_of(world, token):
    """The entity that a token came from, unless it has been dropped."""
    entity = world.entities.get(token.entity)
    return entity if entity and entity.created_at == token.entity_created_at else None


def check_issuer(world, token):
    issuer = issuer_of(world, token)
    require(world, "listen", token.entity)
    world.object_if(issuer and issuer.refuses_receives, DISABLED)


def is_held(world, session_token):
    lock = world.sessions.get((session_token.entity, session_token.session_id))
    return world.holds(lock) and lock.token is session_token


def held_session(world, token):
    """The key of the session that a token still locks."""
    check_issuer(world, token)
    world.refuse_if(not is_held(world, token), SESSION_LOST)
    return token.entity, token.session_id


def keep_session(world, token):
    """A transaction that has worked on a session keeps it to its end."""
    if token:
        key = token.entity, token.session_id
        world.sessions[key] = world.sessions[key].kept()
        for message in world.stored_in(token.entity):
            if message.lock and message.lock.session is token:
                world.put(message._replace(lock=message.lock.kept()))


def find_session(world, source, subqueue, token):
    """The lock under which a receive goes on, if any."""
    world.object_if(bool(token) != (source.requires_session and subqueue == MAIN), UNSUITABLE)
    if token and token.entity != source.path:
        world.objections += [SESSION_LOST, BAD_ARGUMENT]
    return token and world.sessions[held_session(world, token)]


def lease(world, message, lock):
    ends_with_lock = world.is_used_up(message) or (message.expires_at and message.expires_at <= lock.until)
    pause = None if ends_with_lock or lock.session else retry_pause(world.entities[message.entity], message, lock.until)
    return world.put(message._replace(lock=lock, pause=pause))


def deliver(world, entity, messages, mode, lock_duration, session):
    rows = []
    charge(world, entity, sum(message.subqueue == MAIN for message in messages))
    if messages and session:
        keep_session(world, session.token)
    for message in messages:
        if message.lock:
            world.events.append("delivery after a lapsed lock")
        if message.rolled_back:
            world.events.append("delivery after a rollback")
        if message.pause:
            world.events.append("delivery after a pause")
        if message.subqueue == MAIN:
            message = message._replace(delivery_count=message.delivery_count + 1)
            world.deliveries += (Delivery(message.key, entity, message.delivery_count, in_batch=len(messages) > 1),)
        message = message._replace(lock=None, pause=None, rolled_back=None, last_delivery=world.is_used_up(message))
        if mode == "receive_and_delete":
            history.delete(world, message, "completed")
            rows.append(world.row(message, lock_token=None))
        else:
            duration = lock_duration or entity.lock_duration
            message = lease(world, message, Lock(
                Token(entity, message.subqueue), session.until if session else world.now + duration, duration,
                world.pid, uncommitted=True, delivery_count=message.delivery_count, session=session and session.token))
            rows.append(world.row(message, lock_token=message.lock.token))
    return rows


def receivable(world, path, session_id):
    """In order.  In a session, a message that is pausing holds back the later ones."""
    for message in world.stored_in(path):
        if session_id not in (None, message.session_id):
            continue
        if is_receivable(world, message):
            yield message
        elif session_id and world.state_of(message) == "scheduled" and not message.scheduled:
            if not (world.has_expired(message) or world.is_used_up(message)):
                return


def next_batch(world, source, subqueue, max_messages, session_id):
    """The first messages, except that one from a rolled-back batch comes by itself."""
    batch = []
    while len(batch) < max_messages:
        message = next((m for m in receivable(world, source.path + subqueue, session_id) if m not in batch), None)
        if message is None:
            if subqueue != MAIN or not background.activate_next(world, source, session_id):
                break
        elif message.rolled_back and (message.rolled_back.in_batch or world.either()):
            return batch or [message]
        else:
            batch.append(message)
    return batch


def receive(world, entity, max_messages=1, mode="peek_lock", lock_duration=None, session_token=None):
    world.object_if(max_messages < 1, BAD_ARGUMENT)
    source, subqueue = find_source(world, entity)
    session = find_session(world, source, subqueue, session_token)
    session_id = session and session_token.session_id
    is_stream = source.stream and subqueue == MAIN
    world.refuse_if(is_stream and mode == "peek_lock", UNSUITABLE)
    if is_stream:
        return streams.receive(world, source, max_messages)

    max_messages = allowed(world, source, subqueue, max_messages)
    if subqueue != MAIN or not world.either():
        background.catch_up(world, source.path)
    batch = next_batch(world, source, subqueue, max_messages, session_id)
    background.catch_up(world, source.path)

    # What this call has dead-lettered may be forwarded straight back, in any order, and in time or not.
    for row in world.answer[len(batch):max_messages]:
        batch += [m for m in receivable(world, source.path + subqueue, session_id)
                  if m.number not in world.known and m not in batch
                  and (m.body, m.properties, m.hop_count) == (row["body"], row["properties"], row["hop_count"])][:1]
    return deliver(world, source, batch, mode, lock_duration, session)


def receive_deferred(world, entity, sequence_numbers, mode="peek_lock", session_token=None):
    source, subqueue = find_source(world, entity)
    session = find_session(world, source, subqueue, session_token)
    world.object_if(source.stream and subqueue == MAIN, UNSUITABLE)
    asked = [m for m in world.stored_in(source.path + subqueue)
             if m.number in sequence_numbers and world.state_of(m) == "deferred"
             and (not session or m.session_id == session_token.session_id)]
    available = [m for m in asked if not world.has_expired(m) and not world.is_used_up(m)]
    world.refuse_if(len(available) < len(set(sequence_numbers)), NO_MESSAGE)
    return AnyOrder(deliver(world, source, available[:allowed(world, source, subqueue, len(available))], mode, None,
                            session))


def peek(world, entity, max_messages=10, from_sequence_number=None, session_id=None):
    source, subqueue = find_source(world, entity, "peek")
    world.refuse_if()
    start = world.known.get(from_sequence_number, 0)
    is_stream = source.stream and subqueue == MAIN
    messages = streams.waiting(world, source) if is_stream else world.stored_in(source.path + subqueue)
    return [world.row(m, lock_token=None) for m in messages
            if world.known[m.number] >= start and session_id in (None, m.session_id)][:max_messages]


def has_work(world, entity, subqueue, session_tokens):
    """In the given sessions of the entity or, if there are none, in any that is free."""
    path = entity.path + subqueue
    if not allowed(world, entity, subqueue):
        return False
    if entity.stream and subqueue == MAIN:
        return bool(streams.waiting(world, entity))
    session_ids = [None]
    if entity.requires_session and subqueue == MAIN:
        session_ids = [token.session_id for token in session_tokens if token.entity == path] or [
            m.session_id for m in world.stored_in(path) if not world.holds(world.sessions.get((path, m.session_id)))]
    return (any(any(receivable(world, path, session_id)) for session_id in session_ids)
            or any(next_batch(world, entity, subqueue, 1, session_id) for session_id in session_ids))


def wait(world, entities, timeout, session_tokens=()):
    paths = list(dict.fromkeys([*entities, *(token.entity for token in session_tokens)]))
    for path in entities:
        world.object_if(split_path(path)[0] not in world.entities, NOT_FOUND)
    for token in session_tokens:
        world.object_if(not is_held(world, token), SESSION_LOST)
    sources = [find_source(world, path, allow_disabled=True) for path in paths]
    sources = [(entity, subqueue) for entity, subqueue in sources if not entity.refuses_receives]
    world.refuse_if(not sources, DISABLED)

    # It may look before or after its upkeep, which can forward a dead letter back.
    for entity, _ in sources if world.either() else ():
        background.catch_up(world, entity.path)
    ready = AnyOrder(entity.path + subqueue for entity, subqueue in sources
                     if has_work(world, entity, subqueue, session_tokens))
    for entity, _ in sources:
        background.catch_up(world, entity.path)
    streams.pass_unselected(world)
    return ready
