// The SDK's error codes for an entity that is missing, disabled, full or of the wrong kind.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setUp, until } from './support/index.js';
import { collect, emptied, glance, quiet, send, stored, stream, takeOne } from './support/messaging.js';

const { db, connect } = await setUp();

const sending = {
  sending: (client, entity) => client.createSender(entity).sendMessages({ body: 1 }),
  scheduling: (client, entity) => client.createSender(entity).scheduleMessages({ body: 1 }, new Date()),
};
const receiving = {
  receiving: (client, entity) => takeOne(client.createReceiver(entity)),
  'receiving dead letters': (client, entity) => takeOne(client.createReceiver(entity, { subQueueType: 'deadLetter' })),
  peeking: (client, entity) => client.createReceiver(entity).peekMessages(1),
  subscribing: async (client, entity) => Promise.reject(await stream(client.createReceiver(entity)).failed()),
};

// For a named session, the SDK reports every refusal as SessionCannotBeLocked.
const accepting = { 'accepting the next session': (client, entity) => client.acceptNextSession(entity) };

// The SDK's close waits out the delay of a subscriber that is about to try again.
function impatientClient() {
  return connect({ retryOptions: { retryDelayInMs: 20 } });
}

function refusals(title, operations, makeEntity, expected) {
  describe(title, () => {
    for (const [name, operation] of Object.entries(operations)) {
      test(name, async () => assert.rejects(operation(impatientClient(), await makeEntity()), expected));
    }
  });
}

const notFound = { code: 'MessagingEntityNotFound', retryable: false };
const disabled = { code: 'MessagingEntityDisabled', retryable: false };
const invalid = { code: 'GeneralError', retryable: false };

refusals('no such queue', { ...sending, ...receiving, ...accepting }, () => 'missing', notFound);
refusals(
  'no such subscription',
  {
    receiving: (client, topic) => takeOne(client.createReceiver(topic, 'missing')),
    'listing rules': (client, topic) => collect(client.createRuleManager(topic, 'missing').listRules()),
    'adding a rule': (client, topic) => client.createRuleManager(topic, 'missing').createRule('a', { subject: 'a' }),
  },
  () => db.createTopic(),
  notFound,
);
refusals('disabled for sending', sending, () => db.createQueue({ status: 'send_disabled' }), disabled);
refusals('disabled for receiving', receiving, () => db.createQueue({ status: 'receive_disabled' }), disabled);
refusals('disabled', accepting, () => db.createQueue({ status: 'disabled', requires_session: true }), disabled);
refusals('full', sending, () => db.createQueue({ max_size_bytes: 1 }), { code: 'QuotaExceeded' });
refusals('a topic', { receiving: receiving.receiving }, () => db.createTopic(), invalid);
refusals(
  'a forwarding queue',
  { receiving: receiving.receiving, peeking: receiving.peeking },
  async () => db.createQueue({ forward_to: await db.createQueue() }),
  invalid,
);
refusals('a dead-letter queue', sending, async () => `${await db.createQueue()}/$DeadLetterQueue`, invalid);

test('a refusal leaves the connection and its other links working', async () => {
  const queue = await db.createQueue();
  const client = connect();
  const subscriber = stream(client.createReceiver(queue));

  await assert.rejects(send(client, 'missing', [1]), notFound);
  await assert.rejects(takeOne(client.createReceiver('missing')), notFound);
  await send(client, queue, [1]);
  await subscriber.received(1);
  assert.deepEqual(subscriber.errors, []);
});

const changes = {
  dropped: {
    make: (entity) => db.call('drop_entity', { entity }),
    undo: (name) => db.createQueue({ name }),
    expected: notFound,
  },
  disabled: {
    make: (entity) => db.call('alter_entity', { entity, status: 'disabled' }),
    undo: (entity) => db.call('alter_entity', { entity, status: 'active' }),
    expected: disabled,
  },
};

for (const [change, { make, undo, expected }] of Object.entries(changes)) {
  describe(`a queue that is ${change}`, () => {
    test('fails a receive that waits', async () => {
      const queue = await db.createQueue();
      const receiver = connect().createReceiver(queue);

      await glance(receiver);
      await Promise.all([assert.rejects(takeOne(receiver), expected), quiet(db).then(() => make(queue))]);
    });

    test('fails those who wait for a session, or in one', async () => {
      const queue = await db.createQueue({ requires_session: true });
      const client = connect();
      const holder = stream(await client.acceptSession(queue, 'a'));

      await Promise.all([assert.rejects(client.acceptNextSession(queue), expected), quiet(db).then(() => make(queue))]);
      assert.match((await holder.failed()).code, new RegExp(`${expected.code}|SessionLockLost`));
    });

    test('fails a sender and a subscriber, who carry on when it is back', async () => {
      const queue = await db.createQueue();
      const client = impatientClient();
      const sender = client.createSender(queue);
      const subscriber = stream(client.createReceiver(queue));

      await sender.sendMessages({ body: 1 });
      await emptied(db, queue);
      await quiet(db);
      await make(queue);
      await until(() => subscriber.errors.some((error) => error.code === expected.code));
      await assert.rejects(sender.sendMessages({ body: 2 }), expected);

      await undo(queue);
      await sender.sendMessages({ body: 3 });
      assert.equal((await subscriber.received(2))[1].body, 3);
    });
  });
}

test('a queue that is replaced in one transaction goes on waking its subscriber', async () => {
  const queue = await db.createQueue();
  const subscriber = stream(impatientClient().createReceiver(queue));

  await db.call('send', { entity: queue, body: '1' });
  await emptied(db, queue);
  await db.rows('SELECT sb.drop_entity($1), sb.create_queue($1)', queue);
  await quiet(db);
  await db.call('send', { entity: queue, body: '2' });
  assert.equal((await subscriber.received(2))[1].body, 2);
});

test('a receiver that was idle while its queue was replaced is woken by the new one', async () => {
  const queue = await db.createQueue();
  const receiver = connect().createReceiver(queue);

  await glance(receiver);
  await quiet(db);
  await db.rows('SELECT sb.drop_entity($1), sb.create_queue($1)', queue);
  const waiting = takeOne(receiver);

  await quiet(db);
  await db.call('send', { entity: queue, body: '1' });
  assert.equal((await waiting).body, 1);
});

test('settling is refused while the queue is disabled', async () => {
  const queue = await db.createQueue();
  const client = connect();
  const receiver = client.createReceiver(queue);

  await send(client, queue, [1]);
  const message = await takeOne(receiver);

  await receiver.close();
  await changes.disabled.make(queue);
  await assert.rejects(client.createReceiver(queue).completeMessage(message), disabled);
  assert.deepEqual(await stored(db, queue), [1]);
});
