"""Creating, altering and dropping entities and rules."""

from datetime import timedelta

from . import replaying, streams
from .rights import find_entity, guest_may, require
from .rules import UNPARSABLE
from .state import BAD_ARGUMENT, EXISTS, NOT_FOUND, SYNTAX, UNSUITABLE, Entity, Position

RECEIVING = dict(lock_duration=timedelta(minutes=1), max_delivery_count=10, retry_delay=None, retry_delay_max=None,
                 dead_letter_on_expiry=False, requires_session=False, forward_to=None, forward_dead_letters_to=None,
                 paused=False, max_rate=None)
SENDING = dict(duplicate_window=None, max_size_bytes=None, max_message_bytes=100 * 2**20, express=False)
COMMON = dict(default_ttl=None, status="active", metadata=None, retain=None)
DEFAULTS = {
    "queue": {**COMMON, **SENDING, **RECEIVING},
    "topic": {**COMMON, **SENDING},
    "subscription": {**COMMON, **RECEIVING, "dead_letter_on_filter_error": True, "stream": False},
}
FORWARDS = ("forward_to", "forward_dead_letters_to")
NOT_FOR_STREAMS = (*FORWARDS, "requires_session", "dead_letter_on_expiry", "default_ttl", "retain")
RULE_ARGUMENTS = ("filter", "correlation", "action")


def check_settings(world, entity, given):
    old = world.entities.get(entity.path)
    world.object_if(old and (old.requires_session, old.stream) != (entity.requires_session, entity.stream),
                    BAD_ARGUMENT)
    world.object_if((entity.kind, entity.status) in (("topic", "receive_disabled"), ("subscription", "send_disabled"))
                    or entity.max_delivery_count == 0
                    or (entity.requires_session and entity.forward_to)
                    or (entity.express and entity.duplicate_window)
                    or (entity.retry_delay and entity.retry_delay_max and entity.retry_delay_max < entity.retry_delay),
                    BAD_ARGUMENT)
    world.object_if(entity.stream and any(getattr(entity, name) for name in NOT_FOR_STREAMS), UNSUITABLE)
    for destination in filter(None, map(given.get, FORWARDS)):
        require(world, "manage", destination)
        world.object_if(destination == entity.path, BAD_ARGUMENT)
        world.object_if(destination not in world.entities, NOT_FOUND)
        if "/subscriptions/" in destination:
            world.objections += [BAD_ARGUMENT, UNSUITABLE]


def store(world, entity):
    old = world.entities.get(entity.path)
    world.entities[entity.path] = entity._replace(altered_at=world.now)
    for key, taken in list(world.taken_ids.items()):
        if key[0] != entity.path:
            continue
        if not entity.duplicate_window:
            del world.taken_ids[key]
        elif taken.at + old.duplicate_window <= world.now:
            world.taken_ids[key] = taken._replace(may_be_deleted=True)


def with_setters(world, entity, given):
    """Note who has set the given forwards, which resumes them."""
    names = {name for name in FORWARDS if name in given}
    others = {name for name in FORWARDS if getattr(entity, name)} - names
    return entity._replace(set_by_guest=(entity.set_by_guest & others) | (names if world.as_guest else set()),
                           suspended=entity.suspended & others)


def adopt_sources(world, path):
    for source in list(world.entities.values()):
        names = {name for name in source.set_by_guest if getattr(source, name) == path}
        suspended = source.suspended - names if guest_may(world, "manage", path) else source.suspended | names
        world.entities[source.path] = source._replace(suspended=suspended)


def create(world, kind, path, rule=None, if_not_exists=False, or_replace=False, **settings):
    old = world.entities.get(path)
    rules = {"$Default": rule} if kind == "subscription" else {}
    entity = Entity(path, kind, world.now, rules, **{**DEFAULTS[kind], **settings})

    if old and (or_replace or (if_not_exists and guest_may(world, "manage", path))):
        require(world, "manage", path)
    elif kind != "subscription":
        require(world, "create", None)
    world.object_if(old and (old.kind != kind or not (if_not_exists or or_replace)), EXISTS)
    earlier = len(world.objections)
    check_settings(world, entity, settings)
    if old and if_not_exists and not earlier and (not world.objections or world.either()):
        return path     # perhaps without a look at the settings
    if not old:
        for source in world.entities.values():
            if path in (source.forward_to, source.forward_dead_letters_to):
                require(world, "manage", source.path)
    world.refuse_if()

    if old:
        replaces_default = rule or "$Default" in old.rules
        entity = entity._replace(created_at=old.created_at, started_late=old.started_late,
                                 status=settings.get("status", old.status),
                                 paused=settings.get("paused", old.paused),
                                 rules={**old.rules, **rules} if replaces_default else old.rules)
    elif world.as_guest and kind != "subscription" and not guest_may(world, "manage", None):
        world.grants["manage", path] = True
    store(world, with_setters(world, entity, settings))
    if not old:
        adopt_sources(world, path)
    return path


def create_queue(world, name, **settings):
    return create(world, "queue", name.lower(), **settings)


def create_topic(world, name, **settings):
    return create(world, "topic", name.lower(), **settings)


def create_subscription(world, topic, name, start_at=None, **settings):
    rule = {argument: settings.pop(argument) for argument in RULE_ARGUMENTS if argument in settings}
    world.object_if(rule.get("filter") == UNPARSABLE, SYNTAX)
    path = f"{topic}/subscriptions/{name}"
    parent = world.entities.get(topic)
    world.object_if(parent is None, NOT_FOUND)
    world.object_if(parent and parent.kind != "topic", UNSUITABLE)
    require(world, "manage", topic)
    is_new = path not in world.entities
    world.object_if(is_new and start_at and parent and not parent.retain, UNSUITABLE)
    create(world, "subscription", path, rule, **settings)
    subscription = world.entities[path]
    if is_new and subscription.stream:
        world.positions[path] = Position()
    if is_new and start_at:
        (streams.rewind if subscription.stream else replaying.start_at)(world, subscription, start_at)
    return path


def alter_entity(world, entity, reset=(), **settings):
    if settings.get("max_delivery_count") == 0 or set(reset) & set(settings):
        world.objections.append(BAD_ARGUMENT)
    old = find_entity(world, "manage", entity)
    defaults = DEFAULTS[old.kind]
    if not {*reset, *settings} <= set(defaults):
        world.objections += [BAD_ARGUMENT, UNSUITABLE]
    new = old._replace(**{**{name: defaults.get(name) for name in reset}, **settings})
    check_settings(world, new, settings)
    world.refuse_if()
    store(world, with_setters(world, new, settings))


def forget(world, entity):
    paths = [entity.path] + [e.path for e in world.subscriptions(entity)]
    world.entities = {path: e for path, e in world.entities.items() if path not in paths}
    world.messages = {key: m for key, m in world.messages.items() if m.entity not in paths}
    for table in ("finished", "log"):
        setattr(world, table, {key: kept for key, kept in getattr(world, table).items()
                               if kept.message.entity not in paths})
    world.positions = {path: position for path, position in world.positions.items() if path not in paths}
    for table in ("taken_ids", "sessions", "session_states"):
        setattr(world, table, {key: value for key, value in getattr(world, table).items() if key[0] not in paths})
    world.grants = {key: True for key in world.grants if key[1] not in paths}


def is_missing(world, right, path):
    """A caller without the right may be told so instead."""
    return path not in world.entities and (not world.as_guest or guest_may(world, right, path) or world.either())


def drop_entity(world, entity, if_exists=False):
    if if_exists and is_missing(world, "manage", entity):
        return
    doomed = find_entity(world, "manage", entity)
    world.refuse_if()
    forget(world, doomed)


def find_subscription(world, path):
    subscription = find_entity(world, "listen", path)
    world.object_if(subscription.kind != "subscription", UNSUITABLE)
    if not guest_may(world, "manage", path):
        require(world, "listen", subscription.root)
    return subscription


def create_rule(world, subscription, name, or_replace=False, **rule):
    world.object_if(rule.get("filter") == UNPARSABLE, SYNTAX)
    owner = find_subscription(world, subscription)
    world.refuse_if(name in owner.rules and not or_replace, EXISTS)
    store(world, owner._replace(rules={**owner.rules, name: rule}))


def drop_rule(world, subscription, name, if_exists=False):
    if if_exists and is_missing(world, "listen", subscription):
        return
    owner = find_subscription(world, subscription)
    world.refuse_if(name not in owner.rules and not if_exists, NOT_FOUND)
    store(world, owner._replace(rules={other: rule for other, rule in owner.rules.items() if other != name}))
