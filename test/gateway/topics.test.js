// Topics, subscriptions and the rule manager.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUp } from './support/index.js';
import { bodies, collect, range, send, stored, stream, take, takeOne } from './support/messaging.js';

const { db, connect } = await setUp();

// A subscription that has no rule yet.
async function withoutRules() {
  const topic = await db.createTopic();
  const subscription = await db.createSubscription(topic);
  const client = connect();
  const rules = client.createRuleManager(topic, subscription);

  await rules.deleteRule('$Default');
  return { topic, subscription, path: `${topic}/subscriptions/${subscription}`, client, rules };
}

test('each subscription gets a copy, and settles it alone', async () => {
  const topic = await db.createTopic();
  const [north, south] = [await db.createSubscription(topic), await db.createSubscription(topic)];
  const client = connect();
  const subscriber = stream(client.createReceiver(topic, north));
  const receiver = client.createReceiver(topic, south);

  await send(client, topic, [1, 2]);
  assert.deepEqual(bodies(await subscriber.received(2)), [1, 2]);
  assert.deepEqual(bodies(await receiver.peekMessages(10)), [1, 2]);

  const [first, second] = await take(receiver, 2);

  await receiver.deadLetterMessage(first);
  await receiver.deferMessage(second);
  assert.equal((await takeOne(client.createReceiver(topic, south, { subQueueType: 'deadLetter' }))).body, 1);
  assert.deepEqual(bodies(await receiver.receiveDeferredMessages(second.sequenceNumber)), [2]);
  assert.deepEqual(await stored(db, `${topic}/subscriptions/${north}/$deadletterqueue`), []);
});

test('a topic without subscriptions accepts a message, and keeps nothing', async () => {
  const topic = await db.createTopic();

  await send(connect(), topic, [1]);
  assert.deepEqual(await stored(db, topic), []);
});

test('a message for a topic can be scheduled and cancelled', async () => {
  const topic = await db.createTopic();
  const subscription = await db.createSubscription(topic);
  const client = connect();
  const sender = client.createSender(topic);
  const later = await sender.scheduleMessages({ body: 1 }, new Date(Date.now() + 3600_000));

  await sender.scheduleMessages({ body: 2 }, new Date(Date.now() + 200));
  await sender.cancelScheduledMessages(later);
  assert.equal((await takeOne(client.createReceiver(topic, subscription))).body, 2);
  assert.deepEqual(await stored(db, topic), []);
});

test('a new subscription has the rule $Default', async () => {
  const topic = await db.createTopic();
  const rules = connect().createRuleManager(topic, await db.createSubscription(topic));

  assert.deepEqual(await collect(rules.listRules()), [{ name: '$Default', filter: { sqlExpression: '1=1' }, action: {} }]);
});

test('an SQL rule selects and changes messages', async () => {
  const { topic, subscription, client, rules } = await withoutRules();
  const filter = { sqlExpression: "quantity > 10 AND sys.Label = 'tea'" };
  const action = { sqlExpression: "SET size = 'large'" };

  await rules.createRule('large', filter, action);
  assert.deepEqual(await collect(rules.listRules()), [{ name: 'large', filter, action }]);

  await client.createSender(topic).sendMessages([
    { body: 1, subject: 'tea', applicationProperties: { quantity: -20 } },
    { body: 2, subject: 'gin', applicationProperties: { quantity: 20 } },
    { body: 3, subject: 'tea', applicationProperties: { quantity: 10.5 } },
    { body: 4, subject: 'tea', applicationProperties: { quantity: 20 } },
  ]);
  assert.deepEqual(
    (await take(client.createReceiver(topic, subscription), 2)).map((m) => [m.body, m.applicationProperties.size]),
    [[3, 'large'], [4, 'large']],
  );
});

test('a correlation rule needs every one of its fields to match', async () => {
  const { topic, path, client, rules } = await withoutRules();
  const names = ['correlationId', 'messageId', 'to', 'replyTo', 'subject', 'sessionId', 'replyToSessionId', 'contentType'];
  const filter = {
    ...Object.fromEntries(names.map((name) => [name, `the ${name}`])),
    applicationProperties: { region: 'north', quantity: 3, urgent: true },
  };

  await rules.createRule('exact', filter);
  assert.deepEqual(await collect(rules.listRules()), [{ name: 'exact', filter, action: {} }]);

  await client.createSender(topic).sendMessages([
    ...names.map((name) => ({ ...filter, body: 0, [name]: 'other' })),
    { ...filter, body: 0, applicationProperties: { ...filter.applicationProperties, quantity: 4 } },
    { ...filter, body: 1 },
  ]);
  assert.deepEqual(await stored(db, path), [1]);
});

test('a deleted rule selects nothing more', async () => {
  const { topic, path, client, rules } = await withoutRules();

  await rules.createRule('tea', { subject: 'tea' });
  await send(client, topic, [1], { subject: 'tea' });
  await rules.deleteRule('tea');
  await send(client, topic, [2], { subject: 'tea' });
  assert.deepEqual(await stored(db, path), [1]);
  assert.deepEqual((await collect(rules.listRules().byPage())).flat(), []);
});

test('rules are listed over several pages', async () => {
  const { rules } = await withoutRules();
  const names = range(5).map((n) => `rule${n}`);

  for (const name of names) await rules.createRule(name, { sqlExpression: '1=0' });
  assert.deepEqual(
    (await collect(rules.listRules().byPage({ maxPageSize: 2 }))).map((page) => page.map((rule) => rule.name)),
    [names.slice(0, 2), names.slice(2, 4), names.slice(4)],
  );
});

test('a rule is refused if it exists or does not parse, and must exist to be deleted', async () => {
  const { rules } = await withoutRules();

  await rules.createRule('tea', { subject: 'tea' });
  await assert.rejects(rules.createRule('tea', { subject: 'gin' }), { code: 'MessagingEntityAlreadyExists' });
  await assert.rejects(rules.createRule('bad', { sqlExpression: 'a = = 1' }), { code: 'GeneralError', retryable: false });
  await assert.rejects(rules.deleteRule('bad'), { code: 'MessagingEntityNotFound' });
  assert.deepEqual((await collect(rules.listRules())).map((rule) => rule.filter.subject), ['tea']);
});
