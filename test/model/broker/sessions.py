"""Session locks and session state."""

from . import background
from .controls import allowed
from .receiving import find_source, held_session, keep_session, lease, receivable
from .retries import retry_pause
from .settling import release_message
from .state import FULL, MAIN, SESSION_HELD, TOO_LARGE, UNSUITABLE, Lock, World
from .values import Row, Token


def next_session(world, entity):
    """Any free session that has something to receive."""
    def available():
        ids = dict.fromkeys(m.session_id for m in world.stored_in(entity.path))
        return [id for id in ids if not world.holds(world.sessions.get((entity.path, id)))
                and any(receivable(world, entity.path, id))]

    background.catch_up(world, entity.path)
    while not (ids := available()):
        if not background.activate_next(world, entity):
            return None

    # What this call has dead-lettered may be forwarded straight back, in time or not.
    offered = [m for id in ids for m in receivable(world, entity.path, id)]
    if all(m.source and m.number not in world.known for m in offered) and not world.either():
        return None
    return ids[world.choose(len(ids))]


def accept_session(world, entity, session_id=None, lock_duration=None):
    source, subqueue = find_source(world, entity)
    world.refuse_if(not source.requires_session or subqueue != MAIN, UNSUITABLE)
    if (session_id is None or source.paused) and not allowed(world, source):
        return []
    if session_id is None:
        session_id = next_session(world, source)
        if session_id is None:
            return []
    world.refuse_if(world.holds(world.sessions.get((source.path, session_id))), SESSION_HELD)
    background.catch_up(world, source.path)

    # The last holder's lock has been ended by now, so any pause that is owed must show.
    for message in world.stored_in(source.path):
        if message.session_id == session_id and message.lock and source.altered_at < message.lock.until:
            if not (world.is_used_up(message) or world.has_expired(message)):
                world.put(message._replace(lock=None, pause=retry_pause(source, message, message.lock.until)))

    duration = lock_duration or source.lock_duration
    lock = Lock(Token(source, MAIN, session_id), world.now + duration, duration, world.pid, uncommitted=True)
    world.sessions[source.path, session_id] = lock
    return [Row(session_id=session_id, session_token=lock.token, locked_until=lock.until)]


def unsettled(world, session_token):
    return [m for m in world.stored_in(session_token.entity) if m.lock and m.lock.session is session_token]


def renew_session(world, session_token, lock_duration=None):
    key = held_session(world, session_token)
    lock = world.sessions[key]
    until = world.now + (lock_duration or lock.duration)
    world.sessions[key] = lock.renewed(until)
    for message in unsettled(world, session_token):
        lease(world, message, message.lock.renewed(until))
    return until


def close_session(world, session_token):
    held_session(world, session_token)
    end_session(world, session_token)


def end_session(world: World, token: Token) -> None:
    for message in unsettled(world, token):
        release_message(world, world.messages[message.key])
    del world.sessions[token.entity, token.session_id]


def get_session_state(world, session_token):
    return world.session_states.get(held_session(world, session_token))


def set_session_state(world, session_token, state):
    key = held_session(world, session_token)
    keep_session(world, session_token)
    before = len(world.session_states.pop(key, ""))
    if state is not None:
        world.session_states[key] = state
        root = world.entities[world.entities[key[0]].root]
        world.object_if(len(state) > root.max_message_bytes, TOO_LARGE)
        world.refuse_if(len(state) > before and world.exceeds_quota(root), FULL)
