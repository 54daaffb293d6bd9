// Settling, deferral, locks and dead letters.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setUp, until } from './support/index.js';
import { bodies, deleting, glance, notRenewing, range, send, stored, take, takeOne } from './support/messaging.js';
import { withShortLock } from './support/messaging.js';

const { db, connect } = await setUp();

const settlements = ['completeMessage', 'abandonMessage', 'deferMessage', 'deadLetterMessage'];
const original = { kept: 'yes', changed: 'before' };
const changes = { changed: 'after', added: 7 };
const reasons = { deadLetterReason: 'OutOfStock', deadLetterErrorDescription: 'No tea is left.' };

// A queue with one message, and a receiver that holds it.
async function holding(settings) {
  const queue = await db.createQueue({ lock_duration: '1 hour', ...settings });
  const client = connect();
  const receiver = client.createReceiver(queue, notRenewing());

  await send(client, queue, [1], { applicationProperties: original });
  return { queue, client, receiver, message: await takeOne(receiver) };
}

function deadLetters(client, queue, options) {
  return client.createReceiver(queue, { subQueueType: 'deadLetter', ...options });
}

// The SDK settles over the link that brought the message if it can, and
// otherwise asks the entity's management node.
const routes = {
  'over the link': holding,
  'after the link has gone': async (settings) => {
    const held = await holding(settings);

    await held.receiver.close();
    return { ...held, receiver: held.client.createReceiver(held.queue, notRenewing()) };
  },
};

for (const [route, hold] of Object.entries(routes)) {
  describe(route, () => {
    test('complete removes the message', async () => {
      const { queue, receiver, message } = await hold();

      await receiver.completeMessage(message);
      assert.deepEqual(await stored(db, queue), []);
    });

    test('abandon gives it back, counted and changed', async () => {
      const { receiver, message } = await hold();

      await receiver.abandonMessage(message, changes);
      const again = await takeOne(receiver);

      assert.deepEqual([again.deliveryCount, again.sequenceNumber], [1, message.sequenceNumber]);
      assert.deepEqual(again.applicationProperties, { ...original, ...changes });
      assert.notEqual(again.lockToken, message.lockToken);
    });

    test('defer sets it aside, counted and changed', async () => {
      const { receiver, message } = await hold();

      await receiver.deferMessage(message, changes);
      const [again] = await receiver.receiveDeferredMessages(message.sequenceNumber);

      assert.deepEqual([again.body, again.state, again.deliveryCount], [1, 'deferred', 1]);
      assert.deepEqual(again.applicationProperties, { ...original, ...changes });
    });

    test('dead-letter moves it, with reasons and changes but uncounted', async () => {
      const { queue, client, receiver, message } = await hold();

      await receiver.deadLetterMessage(message, { ...reasons, ...changes });
      const dead = await takeOne(deadLetters(client, queue));

      assert.deepEqual(
        [dead.body, dead.deliveryCount, dead.deadLetterReason, dead.deadLetterErrorDescription],
        [1, 0, ...Object.values(reasons)],
      );
      assert.deepEqual(dead.applicationProperties, {
        ...original,
        ...changes,
        DeadLetterReason: reasons.deadLetterReason,
        DeadLetterErrorDescription: reasons.deadLetterErrorDescription,
      });
      assert.deepEqual(await stored(db, queue), []);
    });

    test('dead-letter needs no reason', async () => {
      const { queue, receiver, message } = await hold();

      await receiver.deadLetterMessage(message);
      assert.deepEqual(
        await db.rows('SELECT dead_letter_reason, properties FROM sb.peek($1)', `${queue}/$deadletterqueue`),
        [{ dead_letter_reason: null, properties: original }],
      );
    });

    for (const operation of [...settlements, 'renewMessageLock']) {
      test(`${operation} fails once the lock has lapsed`, async () => {
        const { queue, receiver, message } = await hold({ lock_duration: '10 ms' });

        await db.until("state = 'active' FROM sb.peek($1)", queue);
        await assert.rejects(receiver[operation](message), { code: 'MessageLockLost' });
        assert.deepEqual(await db.column('SELECT state FROM sb.peek($1)', queue), ['active']);
      });
    }

    test('renewing extends the lock', async () => {
      const { queue, receiver, message } = await hold();
      const first = message.lockedUntilUtc;

      await until(() => Date.now() > first - 3600_000 + 5);
      const renewed = await receiver.renewMessageLock(message);

      assert(renewed > first);
      assert(Math.abs(renewed - (await db.value('SELECT locked_until FROM sb.peek($1)', queue))) <= 1);
    });
  });
}

test('a lock outlives its connection', async () => {
  const { queue, client, message } = await holding();

  await client.close();
  await connect().createReceiver(queue).completeMessage(message);
  assert.deepEqual(await stored(db, queue), []);
});

test('completions that overlap each get their own answer', async () => {
  const queue = await db.createQueue({ lock_duration: '1 hour' });
  const client = connect();
  const receiver = client.createReceiver(queue);
  const isLost = (n) => n % 10 === 3;

  await send(client, queue, range(100));
  const messages = await take(receiver, 100);

  for (const { body, lockToken } of messages) {
    if (isLost(body)) await db.call('release', { lock_token: lockToken });
  }
  const outcomes = await Promise.allSettled(messages.map((message) => receiver.completeMessage(message)));

  assert.deepEqual(
    outcomes.map((outcome) => outcome.reason?.code),
    range(100).map((n) => (isLost(n) ? 'MessageLockLost' : undefined)),
  );
  assert.deepEqual(await stored(db, queue), range(100).filter(isLost));
});

test('a settlement that is refused leaves the message locked', async () => {
  const { queue, receiver, message } = await holding();

  await assert.rejects(receiver.abandonMessage(message, { large: 'x'.repeat(40_000) }), { code: 'MessageSizeExceeded' });
  await db.call('complete', { lock_token: message.lockToken });
  assert.deepEqual(await stored(db, queue), []);
});

test('the SDK keeps a lock alive by itself', () =>
  withShortLock(async (duration) => {
    const queue = await db.createQueue({ lock_duration: `${duration} ms` });
    const client = connect();
    const receiver = client.createReceiver(queue);

    await send(client, queue, [1]);
    const message = await takeOne(receiver);
    const firstEnd = message.lockedUntilUtc;

    await until(() => Date.now() > firstEnd.getTime() + 100);
    await receiver.completeMessage(message);
    assert.deepEqual(await stored(db, queue), []);
  }));

describe('a deferred message', () => {
  async function fetched(options) {
    const { queue, client, receiver, message } = await holding();

    await receiver.deferMessage(message);
    const fetcher = client.createReceiver(queue, options);
    const fetch = async () => (await fetcher.receiveDeferredMessages(message.sequenceNumber))[0];

    return { queue, client, receiver: fetcher, fetch, message: await fetch() };
  }

  test('can be renewed and completed', async () => {
    const { queue, receiver, message } = await fetched();
    const first = message.lockedUntilUtc;

    assert((await receiver.renewMessageLock(message)) >= first);
    await receiver.completeMessage(message);
    assert.deepEqual(await stored(db, queue), []);
  });

  for (const settlement of ['abandonMessage', 'deferMessage']) {
    test(`stays deferred after ${settlement}, which counts`, async () => {
      const { receiver, fetch, message } = await fetched();

      await receiver[settlement](message, changes);
      assert.deepEqual(await glance(receiver), []);
      const again = await fetch();

      assert.deepEqual([again.deliveryCount, again.applicationProperties], [2, { ...original, ...changes }]);
    });
  }

  test('can be dead-lettered, which does not count', async () => {
    const { queue, client, receiver, message } = await fetched();

    await receiver.deadLetterMessage(message, reasons);
    const dead = await takeOne(deadLetters(client, queue));

    assert.deepEqual([dead.deliveryCount, dead.deadLetterReason], [1, reasons.deadLetterReason]);
  });

  test('can be received and deleted', async () => {
    const { queue, message } = await fetched(deleting());

    assert.deepEqual([message.body, message.deliveryCount], [1, 1]);
    assert.deepEqual(await stored(db, queue), []);
  });

  test('is not found while it is locked, nor once it is gone', async () => {
    const { receiver, fetch, message } = await fetched();

    await assert.rejects(fetch(), { code: 'MessageNotFound' });
    await receiver.completeMessage(message);
    await assert.rejects(fetch(), { code: 'MessageNotFound' });
  });

  test('can be fetched with others, all or none', async () => {
    const queue = await db.createQueue({ lock_duration: '1 hour' });
    const client = connect();
    const receiver = client.createReceiver(queue);

    await send(client, queue, range(3));
    const messages = await take(receiver, 3);
    const numbers = messages.map((message) => message.sequenceNumber);

    await Promise.all(messages.slice(1).map((message) => receiver.deferMessage(message)));
    await assert.rejects(receiver.receiveDeferredMessages(numbers), { code: 'MessageNotFound' });
    assert.deepEqual(bodies(await receiver.receiveDeferredMessages(numbers.slice(1))), [1, 2]);
  });
});

describe('dead letters', () => {
  test('the last failed delivery makes one', async () => {
    const { queue, client, receiver, message } = await holding({ max_delivery_count: 3 });

    await receiver.abandonMessage(message);
    for (const count of [1, 2]) {
      const again = await takeOne(receiver);

      assert.equal(again.deliveryCount, count);
      await receiver.abandonMessage(again);
    }
    const dead = await takeOne(deadLetters(client, queue));

    assert.deepEqual([dead.deadLetterReason, dead.deliveryCount], ['MaxDeliveryCountExceeded', 3]);
  });

  test('so does expiry, which wakes their receiver', async () => {
    const queue = await db.createQueue({ dead_letter_on_expiry: true });
    const client = connect();
    const waiting = takeOne(deadLetters(client, queue));

    await send(client, queue, [1], { timeToLive: 200 });
    const dead = await waiting;

    assert.deepEqual([dead.deadLetterReason, dead.deliveryCount], ['TTLExpiredException', 0]);
  });

  test('they can be peeked at, abandoned, deferred and completed', async () => {
    const { queue, client, receiver, message } = await holding();
    const dead = deadLetters(client, queue);

    await receiver.deadLetterMessage(message);
    assert.deepEqual(bodies(await dead.peekMessages(10)), [1]);
    await dead.abandonMessage(await takeOne(dead));
    await dead.deferMessage(await takeOne(dead));
    await dead.completeMessage((await dead.receiveDeferredMessages(message.sequenceNumber))[0]);
    assert.deepEqual(await stored(db, `${queue}/$deadletterqueue`), []);
  });

  test('they cannot be dead-lettered again', async () => {
    const { queue, client, receiver, message } = await holding();
    const dead = deadLetters(client, queue);

    await receiver.deadLetterMessage(message);
    await assert.rejects(dead.deadLetterMessage(await takeOne(dead)), { code: 'GeneralError', retryable: false });
    assert.deepEqual(await stored(db, `${queue}/$deadletterqueue`), [1]);
  });

  test('one that is forwarded names its source', async () => {
    const failures = await db.createQueue();
    const { queue, client, receiver, message } = await holding({ forward_dead_letters_to: failures });

    await receiver.deadLetterMessage(message, reasons);
    const dead = await takeOne(client.createReceiver(failures));

    assert.deepEqual([dead.deadLetterSource, dead.deadLetterReason], [queue, reasons.deadLetterReason]);
  });

  test('the transfer dead-letter queue is one of its own', async () => {
    const via = await db.createQueue();
    const client = connect();
    const transfers = client.createReceiver(via, { subQueueType: 'transferDeadLetter' });

    await db.call('send', { entity: await db.createQueue({ status: 'send_disabled' }), body: '1', via });
    assert.deepEqual(await deadLetters(client, via).peekMessages(10), []);
    assert.deepEqual(bodies(await transfers.peekMessages(10)), [1]);
    const dead = await takeOne(transfers);

    assert.equal(dead.deadLetterReason, 'MessagingEntityDisabled');
    await transfers.completeMessage(dead);
    assert.deepEqual(await stored(db, `${via}/$transfer/$deadletterqueue`), []);
  });
});
