"""What follows a failed delivery."""

from datetime import timedelta

from .state import MAIN
from .values import Between

JITTER = 1.2


def retry_pause(entity, message, start):
    """When the message is back, if its delivery fails at the given time."""
    if entity.retry_delay is None or message.subqueue != MAIN or message.deferred:
        return None
    pause = entity.retry_delay * 2 ** (message.delivery_count - 1)
    cap = entity.retry_delay_max or timedelta(days=366)
    return Between(start + min(pause, cap), start + min(pause * JITTER, cap))


def count_rollback(world, message, delivery):
    """The delivery counts, and its pause runs from the rollback."""
    pauses = [message.pause, message.lock and Between(message.lock.until, message.lock.until),
              retry_pause(delivery.settings, message._replace(delivery_count=delivery.delivery_count),
                          delivery.rolled_back_at)]
    pauses = list(filter(None, pauses))
    world.put(message._replace(
        rolled_back=delivery, delivery_count=max(message.delivery_count, delivery.delivery_count),
        last_delivery=delivery.delivery_count >= delivery.settings.max_delivery_count,
        pause=Between(*map(max, zip(*pauses))) if pauses else None))
