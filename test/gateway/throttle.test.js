// The settings that Service Bus lacks, and the right peek, as the SDK meets them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { unauthorized } from './support/admin.js';
import { setUp } from './support/index.js';
import { bodies, collect, quiet, range, send, stream, take, takeOne } from './support/messaging.js';

const { db, connect, administer } = await setUp();

const alter = (entity, settings) => db.call('alter_entity', { entity, ...settings });

test('a receiver rests during a pause, and goes on after it', async () => {
  const queue = await db.createQueue({ paused: true });
  const client = connect();
  const running = stream(client.createReceiver(queue));

  await send(client, queue, [1, 2]);
  await db.until('waiters > 0 FROM sb.stats WHERE entity = $1', queue);
  await quiet(db);
  assert.deepEqual(running.messages, []);
  await alter(queue, { paused: false });
  assert.deepEqual(bodies(await running.received(2)), [1, 2]);
  assert.deepEqual(running.errors, []);
});

for (const hasSessions of [false, true]) {
  test(`a receiver ${hasSessions ? 'of a session ' : ''}gets a backlog at the rate`, async () => {
    const queue = await db.createQueue({ max_rate: 20, requires_session: hasSessions });
    const client = connect();

    await send(client, queue, range(25), { sessionId: 'a' });
    const start = Date.now();
    const receiver = hasSessions ? await client.acceptNextSession(queue) : client.createReceiver(queue);

    assert.deepEqual(bodies(await take(receiver, 25)), range(25));
    assert(Date.now() - start >= 249, 'five of them are beyond the burst');
  });
}

test('accepts wait out a pause, even of a session that has no messages', async () => {
  const queue = await db.createQueue({ requires_session: true, paused: true });
  const client = connect();

  await send(client, queue, [1], { sessionId: 'a' });
  const accepts = [client.acceptSession(queue, 'empty'), client.acceptNextSession(queue)];

  await db.until('waiters > 0 FROM sb.stats WHERE entity = $1', queue);
  await quiet(db);
  assert.equal(await db.value('SELECT count(locked_until) FROM sb.sessions WHERE entity = $1', queue), '0');
  await alter(queue, { paused: false });
  assert.deepEqual((await Promise.all(accepts)).map((receiver) => receiver.sessionId), ['empty', 'a']);
});

test('a deferred message of a paused queue is worth asking for again', async () => {
  const queue = await db.createQueue();
  const client = connect();
  const receiver = client.createReceiver(queue);

  await send(client, queue, [1]);
  const message = await takeOne(receiver);

  await alter(queue, { paused: true });
  await receiver.deferMessage(message);
  await assert.rejects(receiver.receiveDeferredMessages(message.sequenceNumber), { code: 'ServiceBusy' });
  await alter(queue, { paused: false });
  assert.deepEqual(bodies(await receiver.receiveDeferredMessages(message.sequenceNumber)), [1]);
});

test('an update leaves alone the settings that the SDK does not know', async () => {
  const admin = administer();
  const held = { paused: true, max_rate: 0.5, retain: '1 day' };
  const queue = await db.createQueue(held);
  const topic = await db.createTopic({ retain: '1 day' });
  const subscriptions = [await db.createSubscription(topic, held), await db.createSubscription(topic, { stream: true })];
  const paths = [queue, topic, ...subscriptions.map((name) => `${topic}/subscriptions/${name}`)];
  const select = (columns) => db.column(`SELECT (${columns})::text FROM sb.entities WHERE entity = ANY ($1) ORDER BY entity`, paths);
  const before = await select('paused, max_rate, retain, stream');
  const change = { userMetadata: 'new' };

  await admin.updateQueue({ ...(await admin.getQueue(queue)), ...change });
  await admin.updateTopic({ ...(await admin.getTopic(topic)), ...change });
  for (const name of subscriptions) await admin.updateSubscription({ ...(await admin.getSubscription(topic, name)), ...change });
  assert.deepEqual(await select('metadata'), ['new', 'new', 'new', 'new']);
  assert.deepEqual(await select('paused, max_rate, retain, stream'), before);
});

test('the right peek reads rules, and administers nothing', async () => {
  const topic = await db.createTopic();
  const name = await db.createSubscription(topic);
  const admin = administer({ credential: await db.createKey('peek') });

  assert.deepEqual((await collect(admin.listRules(topic, name))).map((rule) => rule.name), ['$Default']);
  assert.equal((await admin.getRule(topic, name, '$Default')).name, '$Default');
  await assert.rejects(admin.deleteRule(topic, name, '$Default'), unauthorized);
  await assert.rejects(admin.getTopic(topic), unauthorized);
  await assert.rejects(collect(admin.listTopics()), unauthorized);
});
