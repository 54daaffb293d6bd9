"""The rights of one role, the guest.  Other calls are the superuser's."""

from .state import BAD_ARGUMENT, MAIN, NO_RIGHT, NOT_FOUND, UNSUITABLE, split_path

GUEST = "sbmsg_model_guest"


def guest_may(world, right, path):
    scopes = (None, path, path and path.partition("/subscriptions/")[0])
    enough = (right, "manage", "listen") if right == "peek" else (right, "manage")
    return any((held, scope) in world.grants for held in enough for scope in scopes)


def require(world, right, path):
    world.object_if(world.as_guest and not guest_may(world, right, path), NO_RIGHT)


def find(world, right, path):
    """Return the entity and the subqueue that a path names."""
    path, subqueue = split_path(path)
    require(world, right, path)
    if path not in world.entities:
        world.refuse_if(True, NOT_FOUND)
    entity = world.entities[path]
    if subqueue != MAIN and entity.kind == "topic":
        world.objections += [NOT_FOUND, UNSUITABLE]
    return entity, subqueue


def find_entity(world, right, path):
    world.object_if(split_path(path)[1] != MAIN, UNSUITABLE)
    return find(world, right, path)[0]


def scope_of(world, rights, path):
    if path is None:
        require(world, "manage", None)
    else:
        world.object_if(rights == "create", BAD_ARGUMENT)
        entity = find_entity(world, "manage", path)
        if rights == "send" and entity.kind == "subscription":
            world.objections += [BAD_ARGUMENT, UNSUITABLE]
    world.refuse_if()
    return path and entity.path


def grant(world, rights, role, entity=None):
    world.grants[rights, scope_of(world, rights, entity)] = True


def revoke(world, rights, role, entity=None):
    world.grants.pop((rights, scope_of(world, rights, entity)), None)


def has_right(world, right_name, entity, role):
    path, _ = split_path(entity)
    return path in world.entities and guest_may(world, right_name, path)
