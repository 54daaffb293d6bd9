// What a key, or a token signed with it, lets the SDK do.

import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setUp, signToken, until } from './support/index.js';
import { collect, deleting, emptied, quiet, send, stored, stream, takeOne } from './support/messaging.js';

const { db, gateway, key, connect } = await setUp();

const unauthorized = { code: 'UnauthorizedAccess' };

// A queue, one with sessions and a topic, with a message in each.
async function makeEntities() {
  const queue = await db.createQueue();
  const sessions = await db.createQueue({ requires_session: true });
  const topic = await db.createTopic();
  const subscription = await db.createSubscription(topic);

  for (const entity of [queue, sessions, topic]) await db.call('send', { entity, body: '1', session_id: 'a' });
  return { queue, sessions, topic, subscription };
}

const operations = {
  send: {
    sending: (client, { queue }) => send(client, queue, [2]),
    publishing: (client, { topic }) => send(client, topic, [2]),
    scheduling: async (client, { queue }) => {
      const sender = client.createSender(queue);

      await sender.cancelScheduledMessages(await sender.scheduleMessages({ body: 2 }, new Date(Date.now() + 3600_000)));
    },
  },
  peek: {
    peeking: (client, { queue }) => client.createReceiver(queue).peekMessages(1),
    'peeking at dead letters': (client, { queue }) =>
      client.createReceiver(queue, { subQueueType: 'deadLetter' }).peekMessages(1),
    'listing sessions': (client, { sessions }) => collect(client.listMessageSessions(sessions)),
    'listing rules': (client, { topic, subscription }) =>
      collect(client.createRuleManager(topic, subscription).listRules()),
  },
  listen: {
    receiving: async (client, { queue }) => {
      const receiver = client.createReceiver(queue);

      await receiver.abandonMessage(await takeOne(receiver));
    },
    deleting: (client, { topic, subscription }) => takeOne(client.createReceiver(topic, subscription, deleting())),
    'accepting a session': async (client, { sessions }) => (await client.acceptNextSession(sessions)).setSessionState(1),
    'adding a rule': (client, { topic, subscription }) =>
      client.createRuleManager(topic, subscription).createRule('tea', { subject: 'tea' }),
  },
};

function uriOf(entity) {
  return `sb://${gateway.host}:${gateway.port}/${entity}`;
}

// Each gives a credential, which must allow the operations of one right at most.  Listen includes peek.
for (const [title, right, makeCredential] of [
  ['a key that may send', 'send', () => db.createKey('send')],
  ['a key that may peek', 'peek', () => db.createKey('peek')],
  ['a key that may listen', 'listen', () => db.createKey('listen')],
  ['a token for the namespace', 'send', async () => ({ token: signToken(await db.createKey('send'), uriOf('')) })],
  ['a key without rights', null, () => db.createKey(null)],
  ['a key for another queue', null, async () => db.createKey('manage', await db.createQueue())],
  ['a token for another queue', null, async () => ({ token: signToken(key, uriOf(await db.createQueue())) })],
  ['a token that has expired', null, () => ({ token: signToken(key, uriOf(''), Math.floor(Date.now() / 1000) - 1) })],
  ['a wrong key', null, () => ({ name: key.name, key: 'wrong' })],
  ['an unknown key', null, () => ({ name: 'unknown', key: key.key })],
]) {
  test(`${title} allows ${right ?? 'nothing'}`, async () => {
    const entities = await makeEntities();
    const client = connect({ credential: await makeCredential() });

    for (const [needed, group] of Object.entries(operations)) {
      for (const [name, operation] of Object.entries(group)) {
        if (needed === right || (needed === 'peek' && right === 'listen')) await operation(client, entities);
        else await assert.rejects(operation(client, entities), unauthorized, name);
      }
    }
    assert.deepEqual(await stored(db, entities.queue), right === 'send' ? [1, 2] : [1]);
  });
}

test('a token covers the entity that it names, and not one whose name is longer', async () => {
  const [queue, longer] = [await db.createQueue({ name: 'orders' }), await db.createQueue({ name: 'orders2' })];
  const client = connect({ credential: { token: signToken(key, uriOf(queue)) } });
  const receiver = client.createReceiver(queue);

  await send(client, queue, [1]);
  await receiver.deadLetterMessage(await takeOne(receiver));
  assert.equal((await takeOne(client.createReceiver(queue, { subQueueType: 'deadLetter' }))).body, 1);
  await assert.rejects(send(client, longer, [1]), unauthorized);
});

test('a lock token is no use without the right to listen', async () => {
  const queue = await db.createQueue();

  await send(connect(), queue, [1]);
  const message = await takeOne(connect().createReceiver(queue));
  const other = await db.createQueue();

  for (const [entity, credential] of [
    [queue, await db.createKey('send')],
    [other, await db.createKey('listen', other)],
    [other, { token: signToken(key, uriOf(other)) }],
  ]) {
    await assert.rejects(connect({ credential }).createReceiver(entity).completeMessage(message), unauthorized);
  }
  assert.deepEqual(await stored(db, queue), [1]);
});

test('clients with different keys keep their own rights when their work overlaps', async () => {
  const queue = await db.createQueue();
  const loser = await db.createKey('send');
  const senders = [connect().createSender(queue), connect({ credential: loser }).createSender(queue)];

  for (const sender of senders) await sender.createMessageBatch();
  await db.call('revoke', { rights: 'send', role: loser.role });
  await Promise.allSettled(Array.from({ length: 40 }, (_, n) => senders[n % 2].sendMessages({ body: n % 2 })));
  assert.deepEqual(await stored(db, queue), Array(20).fill(0));
});

describe('links that are open stop working', () => {
  for (const [title, end] of [
    ['when the key is dropped', ({ name }) => db.call('drop_access_key', { name })],
    ['when the rights are revoked', ({ role }) => db.call('revoke', { rights: 'send,listen', role })],
  ]) {
    test(title, async () => {
      const queue = await db.createQueue();
      const credential = await db.createKey('send,listen');
      const client = connect({ credential, retryOptions: { retryDelayInMs: 20 } });
      const sender = client.createSender(queue);
      const subscriber = stream(client.createReceiver(queue));

      await sender.sendMessages({ body: 1 });
      await emptied(db, queue);
      await quiet(db);
      await end(credential);

      await assert.rejects(sender.sendMessages({ body: 2 }), unauthorized);
      await db.call('send', { entity: queue, body: '3' });
      assert.equal((await subscriber.failed()).code, unauthorized.code);
      assert.deepEqual(await db.rows('SELECT body, delivery_count FROM sb.peek($1)', queue), [
        { body: '3', delivery_count: 0 },
      ]);
    });
  }

  test('when the token expires', async () => {
    const queue = await db.createQueue();
    const expiry = Math.ceil(Date.now() / 1000) + 1;
    const credential = { token: signToken(key, uriOf(queue), expiry) };
    const subscriber = stream(connect({ credential, retryOptions: { retryDelayInMs: 20 } }).createReceiver(queue));

    assert.equal((await subscriber.failed()).code, unauthorized.code);
    assert(Date.now() >= (expiry - 1) * 1000);
    await until(() => Date.now() > expiry * 1000);
    await db.call('send', { entity: queue, body: '1' });
    assert.deepEqual(await db.column('SELECT delivery_count FROM sb.peek($1)', queue), [0]);
  });
});

test('the gateway has logged neither keys nor tokens', () => {
  assert(!gateway.log.includes(key.key));
  assert.doesNotMatch(gateway.log, /sig=/);
});
