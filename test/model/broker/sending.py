"""Sending, scheduling and cancelling."""

from .rights import find_entity, require
from .routing import Move, as_dead_letter, earliest, has_room, take_id, taken_id
from .state import BAD_ARGUMENT, DISABLED, FULL, NO_MESSAGE, NOT_FOUND, TOO_LARGE, TRANSFER, UNSUITABLE, Message
from .values import AnyOrder, MessageId, Row


def find_target(world, path):
    entity = find_entity(world, "send", path)
    world.object_if(entity.kind == "subscription", UNSUITABLE)
    return entity


def send_one(world, entity, body, message_id=None, session_id=None, subject=None, properties=None,
             ttl=None, scheduled_at=None, delay=None, via=None, envelope=None):
    world.object_if(scheduled_at and delay, BAD_ARGUMENT)
    if via:
        world.object_if(via not in world.entities, NOT_FOUND)
    target = find_target(world, entity)
    relay = via and find_entity(world, "send", via)
    world.object_if(relay and relay.refuses_sends, DISABLED)
    world.object_if(target.refuses_sends and not (relay and relay.kind != "topic"), DISABLED)
    world.object_if(target.requires_session and session_id is None, UNSUITABLE)

    number = world.new_number("sends")
    due = world.now + delay if delay else scheduled_at
    message = Message(
        key=object(), entity=target.path, number=number, first_number=number, body=body,
        properties=properties or {}, message_id=message_id, session_id=session_id, subject=subject,
        enqueued_at=world.now, expires_at=ttl and world.now + ttl, scheduled_at=due, hop_count=1 if via else 0,
        envelope=envelope)
    world.object_if(target.max_message_bytes and message.size > target.max_message_bytes, TOO_LARGE)
    message = message._replace(message_id=message_id or MessageId())

    taken = not target.refuses_sends and taken_id(world, target, message)
    if not (taken or has_room(world, target, message)) and (world.objections or not target.refuses_sends):
        world.objections.append(FULL)
    world.refuse_if()

    move = Move(world, "copies of sends", sent_to=None if target.refuses_sends else target.path)
    trail = (relay.path,) if relay else ()
    if taken:
        world.events.append("duplicate dropped in a send")
        move.ends.append((None, trail, "duplicate"))
    elif target.refuses_sends:
        world.events.append("transfer dead letter")
        move.keep(as_dead_letter(
            move.capped(move.renumber(message, relay), relay)._replace(hop_count=0), "MessagingEntityDisabled",
            f'The message could not be forwarded: "{target.path}" is disabled for sending.', TRANSFER), trail)
    else:
        take_id(world, target, message)
        if due and due > world.now:
            lifetime = earliest(ttl, target.default_ttl)
            move.keep(message._replace(scheduled=True, expires_at=lifetime and due + lifetime), (*trail, target.path))
        else:
            move.enter(target, message, trail)
    return move, Row(sequence_number=taken.first_number if taken else number, message_id=message.message_id,
                     copies=move.copies, duplicate=bool(taken))


def send(world, entity, body, **fields):
    return send_one(world, entity, body, **fields)[1]["sequence_number"]


def send_batch(world, entity, bodies, message_ids=None, **fields):
    return [send_one(world, entity, body, message_id, **fields)[1]
            for body, message_id in zip(bodies, message_ids or [None] * len(bodies))]


def explain_route(world, entity, body, **fields):
    """The rows for duplicates are not modelled: they tell of a way that no message takes."""
    for path in filter(None, (entity, fields.get("via"))):
        require(world, "manage", path)
    rehearsal = world.copy()
    rehearsal.objections = world.objections
    rehearsal.is_rehearsal = True
    move, _ = send_one(rehearsal, entity, body, **fields)
    return AnyOrder(Row(destination=destination, path=list(trail), outcome=outcome)
                    for destination, trail, outcome in move.ends if outcome != "duplicate")


def cancel_scheduled(world, entity, sequence_number):
    target = find_target(world, entity)
    message = next((m for m in world.stored_in(target.path) if m.scheduled and m.number is sequence_number), None)
    world.refuse_if(message is None, NO_MESSAGE)
    world.remove(message)
    taken = world.taken_ids.get((target.path, message.message_id))
    if taken and taken.first_number is message.first_number:
        world.events.append("id freed by cancelling")
        del world.taken_ids[target.path, message.message_id]
