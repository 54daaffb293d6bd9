"""Transactions, which of these SDKs only Java's has."""

import time

import pytest
from drivers import SdkError, check_renewal, ids, message, until

pytestmark = pytest.mark.only("java")


def forward(sdk, receiver, left, right):
    """Begin a transaction that completes the next message, and sends to two other queues."""
    transaction = sdk.begin(entity=left)
    received = receiver.take_one()
    receiver.complete(received, transaction=transaction)
    sdk.send(entity=left, message=message("invoice"), transaction=transaction)
    sdk.send_batch(entity=right, messages=[message("a"), message("b")], transaction=transaction)
    return transaction, received


@pytest.mark.parametrize("cross_entity", [False, True])
def test_a_settlement_and_sends_commit_together(sdk, connect, db, cross_entity):
    sdk = connect(sdk.name, cross_entity=cross_entity)
    inbox, left, right = db.queue(), db.queue(), db.queue()
    sdk.send(entity=inbox, message=message("order"))
    receiver = sdk.receiver(inbox)

    transaction, _ = forward(sdk, receiver, left, right)
    receiver.close_receiver()
    assert (db.states(inbox), db.stored(left), db.stored(right)) == ({"order": "locked"}, [], [])
    sdk.commit(entity=left, transaction=transaction)
    assert [ids(db.stored(queue)) for queue in (inbox, left, right)] == [[], ["invoice"], ["a", "b"]]


def test_after_a_rollback_nothing_is_sent_and_the_lock_is_still_good(sdk, db):
    inbox, left, right = db.queue(), db.queue(), db.queue()
    db.send(inbox, "order")
    receiver = sdk.receiver(inbox)

    transaction, order = forward(sdk, receiver, left, right)
    sdk.roll_back(entity=left, transaction=transaction)
    assert (db.states(inbox), db.stored(left), db.stored(right)) == ({"order": "locked"}, [], [])
    check_renewal(lambda: receiver.renew_lock(order), lambda: db.stored(inbox)[0]["locked_until"])


def test_a_sessions_message(sdk, db):
    inbox, left, right = db.queue(requires_session=True), db.queue(), db.queue()
    db.send(inbox, "order", session_id="s")

    transaction, _ = forward(sdk, sdk.session(inbox, session_id="s"), left, right)
    sdk.commit(entity=left, transaction=transaction)
    assert (db.stored(inbox), ids(db.stored(left))) == ([], ["invoice"])


def test_the_other_settlements_and_a_deferred_message(sdk, db):
    queue = db.queue()
    numbers = db.send(queue, "abandoned", "deferred", "dead")
    receiver = sdk.receiver(queue)
    abandoned, deferred, dead = receiver.take(3)

    transaction = sdk.begin(entity=queue)
    receiver.abandon(abandoned, transaction=transaction)
    receiver.defer(deferred, transaction=transaction)
    receiver.dead_letter(dead, reason="why", transaction=transaction)
    assert set(db.states(queue).values()) == {"locked"}
    sdk.commit(entity=queue, transaction=transaction)
    assert db.states(queue) == {"abandoned": "active", "deferred": "deferred"}
    assert [row["dead_letter_reason"] for row in db.stored(f"{queue}/$deadletterqueue")] == ["why"]

    [deferred] = receiver.receive_deferred(numbers=[numbers[1]])
    transaction = sdk.begin(entity=queue)
    receiver.complete(deferred, transaction=transaction)
    assert "deferred" in db.states(queue)
    sdk.commit(entity=queue, transaction=transaction)
    assert db.states(queue) == {"abandoned": "active"}


def test_scheduling_gives_numbers_that_cancel(sdk, db):
    queue = db.queue()
    transaction = sdk.begin(entity=queue)

    first, _ = sdk.schedule(
        entity=queue, messages=[message("a"), message("b")], at=int(time.time() + 3600) * 1000, transaction=transaction
    )
    assert db.stored(queue) == []
    sdk.commit(entity=queue, transaction=transaction)
    sdk.cancel(entity=queue, numbers=[first])
    assert db.states(queue) == {"b": "scheduled"}


def test_a_lapsed_lock_fails_the_commit(sdk, db):
    inbox, outbox = db.queue(lock_duration="1 s"), db.queue()
    db.send(inbox, "order")
    receiver = sdk.receiver(inbox)
    transaction = sdk.begin(entity=outbox)
    sdk.send(entity=outbox, message=message("invoice"), transaction=transaction)
    receiver.complete(receiver.take_one(), transaction=transaction)

    until(lambda: db.states(inbox) == {"order": "active"})
    with pytest.raises(SdkError, match="rolled back.*lock"):
        sdk.commit(entity=outbox, transaction=transaction)
    assert (db.states(inbox), db.stored(outbox)) == ({"order": "active"}, [])
