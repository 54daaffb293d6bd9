"""How many deliveries paused and max_rate allow.  Neither binds a dead-letter queue."""

from datetime import datetime
from math import floor, inf
from typing import NamedTuple

from .state import MAIN, Entity, World


class Bucket(NamedTuple):
    """Each delivery adds one, and it leaks at the rate.  A rollback takes nothing out."""

    level: float
    rate: float
    as_of: datetime


def level_of(world: World, entity: Entity) -> float:
    bucket = world.buckets.get((entity.path, entity.created_at))
    if bucket is None:
        return 0
    return max(0, bucket.level - max(entity.max_rate, bucket.rate) * (world.now - bucket.as_of).total_seconds())


def allowed(world: World, entity: Entity, subqueue: str = MAIN, wanted: float = inf) -> float:
    if subqueue != MAIN or not (entity.paused or entity.max_rate):
        return wanted
    count = 0 if entity.paused else max(0, floor(max(entity.max_rate, 1) - level_of(world, entity) + 1e-9))
    if count == 0:
        world.events.append("held back by " + ("paused" if entity.paused else "max_rate"))
    return min(wanted, count)


def charge(world: World, entity: Entity, deliveries: int) -> None:
    if entity.max_rate and deliveries:
        bucket = Bucket(level_of(world, entity) + deliveries, entity.max_rate, world.now)
        world.buckets = {**world.buckets, (entity.path, entity.created_at): bucket}
