// Sessions: accepting, holding, losing and closing them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUp, until } from './support/index.js';
import { bodies, collect, deleting, emptied, glance, notRenewing, quiet, range } from './support/messaging.js';
import { send, stored, stream, take, takeOne, withShortLock } from './support/messaging.js';

const { db, connect, startGateway } = await setUp();

// A queue with these bodies in each session, and a client.
async function queueWith(sessions, settings) {
  const queue = await db.createQueue({ requires_session: true, lock_duration: '1 hour', ...settings });
  const client = connect();

  for (const [sessionId, contents] of Object.entries(sessions)) await send(client, queue, contents, { sessionId });
  return { queue, client };
}

function lockedUntil(queue, session) {
  return db.value('SELECT locked_until FROM sb.sessions WHERE entity = $1 AND session_id = $2', queue, session);
}

function unlocked(queue) {
  return db.until('count(locked_until) = 0 FROM sb.sessions WHERE entity = $1', queue);
}

test('a named session gives its own messages, in order, under one lock', async () => {
  const { queue, client } = await queueWith({ a: [1, 2], b: [3, 4, 5] });
  const receiver = await client.acceptSession(queue, 'b');
  const messages = await take(receiver, 3);

  assert.equal(receiver.sessionId, 'b');
  assert(Math.abs(receiver.sessionLockedUntilUtc - (await lockedUntil(queue, 'b'))) <= 2);
  assert.deepEqual(
    messages.map((message) => [message.body, message.sessionId, message.deliveryCount]),
    [3, 4, 5].map((body) => [body, 'b', 0]),
  );
  await Promise.all(messages.map((message) => receiver.completeMessage(message)));
  assert.deepEqual(await stored(db, queue), [1, 2]);
  assert.deepEqual(await glance(receiver), []);
});

test('a session can be received and deleted', async () => {
  const { queue, client } = await queueWith({ a: [1, 2, 3] });

  assert.deepEqual(bodies(await take(await client.acceptSession(queue, 'a', deleting()), 2)), [1, 2]);
  assert.deepEqual(await stored(db, queue), [3]);
});

test('the next session is the oldest that is free', async () => {
  const { queue, client } = await queueWith({ b: [1], a: [2], 'ü / ?': [3] });

  for (const [session, body] of [['b', 1], ['a', 2], ['ü / ?', 3]]) {
    const receiver = await client.acceptNextSession(queue);

    assert.deepEqual([receiver.sessionId, (await takeOne(receiver)).body], [session, body]);
  }
});

test('those who wait for the next session each get one as they appear', async () => {
  const { queue, client } = await queueWith({});
  const waiting = range(6).map(() => client.acceptNextSession(queue));

  await quiet(db);
  await db.rows('SELECT sb.send($1, n, session_id => n::text) FROM generate_series(0, 5) n', queue);
  assert.deepEqual((await Promise.all(waiting)).map((receiver) => receiver.sessionId).sort(), range(6).map(String));
});

test('the wait for the next session times out, and then takes nothing', async () => {
  const { queue, client } = await queueWith({});

  await assert.rejects(connect({ retryOptions: { timeoutInMs: 200 } }).acceptNextSession(queue), {
    code: 'ServiceTimeout',
  });
  await send(client, queue, [1], { sessionId: 'a' });
  assert.equal((await client.acceptNextSession(queue)).sessionId, 'a');
});

test('a held session is refused to everybody else until it is closed', async () => {
  const { queue, client } = await queueWith({ a: [1] });
  const holder = await client.acceptSession(queue, 'a');
  const rivals = [client, connect(), connect({ via: await startGateway() })];

  for (const rival of rivals) await assert.rejects(rival.acceptSession(queue, 'a'), { code: 'SessionCannotBeLocked' });
  await assert.rejects(db.call('accept_session', { entity: queue, session_id: 'a' }), { code: 'SB006' });

  const waiting = rivals[2].acceptNextSession(queue);

  await quiet(db);
  await holder.close();
  assert.equal((await waiting).sessionId, 'a');
});

test('closing gives messages back uncounted, and the session is free at once', async () => {
  const { queue, client } = await queueWith({ a: [1, 2] });

  for (const round of range(10)) {
    const receiver = await client.acceptSession(queue, 'a');
    const messages = await take(receiver, 2);

    assert.deepEqual(messages.map((message) => [message.body, message.deliveryCount]), [[1, 0], [2, 0]], `round ${round}`);
    await receiver.close();
  }
});

test('closing the client frees its sessions', async () => {
  const { queue, client } = await queueWith({ a: [1], b: [2] });

  await takeOne(await client.acceptSession(queue, 'a'));
  await client.acceptSession(queue, 'b');
  await client.close();
  await unlocked(queue);
  assert.equal((await takeOne(await connect().acceptSession(queue, 'a'))).deliveryCount, 0);
});

test('an arrival wakes the holder of its session, and no other', async () => {
  const { queue, client } = await queueWith({});
  const a = stream(await client.acceptSession(queue, 'a'));
  const b = stream(await client.acceptSession(queue, 'b'));

  for (const [subscriber, session, body] of [[b, 'b', 1], [a, 'a', 2], [b, 'b', 3]]) {
    await quiet(db);
    await db.call('send', { entity: queue, body: `${body}`, session_id: session });
    await until(() => subscriber.messages.at(-1)?.body === body);
  }
  assert.deepEqual([bodies(a.messages), bodies(b.messages)], [[2], [1, 3]]);
  await emptied(db, queue);
});

test('a schedule that comes due wakes the holder', async () => {
  const { queue, client } = await queueWith({});
  const waiting = takeOne(await client.acceptSession(queue, 'a'));

  await client.createSender(queue).scheduleMessages({ body: 1, sessionId: 'a' }, new Date(Date.now() + 300));
  assert.equal((await waiting).body, 1);
});

test('subscribers of many sessions each get theirs in order', async () => {
  const { queue, client } = await queueWith({});
  const sessions = range(8).map((n) => `session ${n}`);
  const subscribers = [];
  const sender = connect().createSender(queue);

  for (const session of sessions) subscribers.push(stream(await client.acceptSession(queue, session)));
  for (const body of range(25)) await sender.sendMessages(sessions.map((sessionId) => ({ body, sessionId })));
  for (const subscriber of subscribers) assert.deepEqual(bodies(await subscriber.received(25)), range(25));
  await emptied(db, queue);
  assert.deepEqual(subscribers.flatMap((subscriber) => subscriber.errors), []);
});

test('an abandoned message is served next', async () => {
  const { queue, client } = await queueWith({ a: [1, 2] });
  const receiver = await client.acceptSession(queue, 'a');

  await receiver.abandonMessage(await takeOne(receiver), { tries: 1 });
  const [again, next] = await take(receiver, 2);

  assert.deepEqual([again.body, again.deliveryCount, again.applicationProperties, next.body], [1, 1, { tries: 1 }, 2]);
});

for (const retry_delay of [null, '200 ms']) {
  test(`an abandon wakes the holder who waits, after ${retry_delay ?? 'no pause'}`, async () => {
    const { queue, client } = await queueWith({ a: [1] }, { retry_delay });
    const receiver = await client.acceptSession(queue, 'a');
    const message = await takeOne(receiver);
    const waiting = takeOne(receiver);

    await quiet(db);
    await receiver.abandonMessage(message);
    assert.equal((await waiting).deliveryCount, 1);
  });
}

test('dead letters keep their session id, and need no session', async () => {
  const { queue, client } = await queueWith({ a: [1] });
  const receiver = await client.acceptSession(queue, 'a');
  const deadLetters = client.createReceiver(queue, { subQueueType: 'deadLetter' });

  await receiver.deadLetterMessage(await takeOne(receiver));
  const dead = await takeOne(deadLetters);

  assert.deepEqual([dead.body, dead.sessionId], [1, 'a']);
  await deadLetters.deferMessage(dead);
  await deadLetters.completeMessage((await deadLetters.receiveDeferredMessages(dead.sequenceNumber))[0]);
  assert.deepEqual(await stored(db, `${queue}/$deadletterqueue`), []);
});

test('a deferred message is fetched by the holder of its session alone', async () => {
  const { queue, client } = await queueWith({ a: [1, 2] });
  const first = await client.acceptSession(queue, 'a');
  const message = await takeOne(first);

  await first.deferMessage(message);
  assert.equal((await takeOne(first)).body, 2);
  await first.close();

  const stranger = await client.acceptSession(queue, 'b');
  const second = await client.acceptSession(queue, 'a');

  await assert.rejects(stranger.receiveDeferredMessages(message.sequenceNumber), { code: 'MessageNotFound' });
  const [fetched] = await second.receiveDeferredMessages(message.sequenceNumber);

  assert.deepEqual([fetched.body, fetched.deliveryCount], [1, 1]);
  await second.completeMessage(fetched);
  assert.deepEqual(await stored(db, queue), [2]);
});

test('the holder peeks at its session, and others at all of them', async () => {
  const { queue, client } = await queueWith({ a: [1], b: [2, 3] });

  assert.deepEqual(bodies(await (await client.acceptSession(queue, 'b')).peekMessages(10)), [2, 3]);
  assert.deepEqual(bodies(await connect().createReceiver(queue).peekMessages(10)), [1, 2, 3]);
});

test('the state outlives the lock, is shared with SQL, and can be cleared', async () => {
  const { queue, client } = await queueWith({});
  const first = await client.acceptSession(queue, 'a');

  assert.equal(await first.getSessionState(), null);
  await first.setSessionState({ step: 2 });
  await first.close();

  const token = await db.value("SELECT session_token FROM sb.accept_session($1, 'a')", queue);

  assert.equal(String(await db.call('get_session_state', { session_token: token })), '{"step":2}');
  await db.call('set_session_state', { session_token: token, state: Buffer.from('{"step":3}') });
  await db.call('close_session', { session_token: token });

  const second = await client.acceptSession(queue, 'a');

  assert.deepEqual(await second.getSessionState(), { step: 3 });
  assert.equal(await (await client.acceptSession(queue, 'b')).getSessionState(), null);
  await second.setSessionState(null);
  assert.equal(await second.getSessionState(), null);
});

test('sessions can be listed, over several pages', async () => {
  const { queue, client } = await queueWith({});

  assert.deepEqual(await collect(client.listMessageSessions(queue)), []);
  await db.rows('SELECT sb.send($1, n, session_id => n::text) FROM generate_series(0, 149) n', queue);
  assert.deepEqual((await collect(client.listMessageSessions(queue))).sort(), range(150).map(String).sort());
});

test('renewing extends the lock', async () => {
  const { queue, client } = await queueWith({ a: [1] });
  const receiver = await client.acceptSession(queue, 'a');
  const first = receiver.sessionLockedUntilUtc;

  await until(() => Date.now() > first - 3600_000 + 5);
  const renewed = await receiver.renewSessionLock();

  assert(renewed > first);
  assert(Math.abs(renewed - (await lockedUntil(queue, 'a'))) <= 1);
});

test('the SDK keeps the lock alive by itself', () =>
  withShortLock(async (duration) => {
    const { queue, client } = await queueWith({ a: [1] }, { lock_duration: `${duration} ms` });
    const receiver = await client.acceptSession(queue, 'a');
    const firstEnd = receiver.sessionLockedUntilUtc;
    const subscriber = stream(receiver, {}, () => until(() => Date.now() > firstEnd.getTime() + 100));

    await until(async () => subscriber.errors.length > 0 || (await stored(db, queue)).length === 0);
    if (subscriber.errors.length > 0) throw Object.assign(subscriber.errors[0], { code: 'SessionLockLost' });
    assert.deepEqual(bodies(subscriber.messages), [1]);
  }));

test('a holder whose lock lapses is told, and the delivery counts', () =>
  withShortLock(async (duration) => {
    const { queue, client } = await queueWith({ a: [1] }, { lock_duration: `${duration} ms` });
    const receiver = await client.acceptSession(queue, 'a', notRenewing());
    const subscriber = stream(receiver, { autoCompleteMessages: false });
    const error = await subscriber.failed();

    if (subscriber.messages.length === 0) throw Object.assign(error, { code: 'SessionLockLost' });
    assert.equal(error.code, 'SessionLockLost');
    assert(Date.now() >= receiver.sessionLockedUntilUtc - 2);

    await db.call('alter_entity', { entity: queue, lock_duration: '1 hour' });
    const next = await client.acceptNextSession(queue);

    assert.equal((await takeOne(next)).deliveryCount, 1);
  }));

test('a receiver must ask for a session just where there are sessions', async () => {
  const { queue, client } = await queueWith({ a: [1] });

  await assert.rejects(take(client.createReceiver(queue), 1), { code: 'GeneralError', message: /session/ });
  await assert.rejects(client.acceptNextSession(await db.createQueue()), { code: 'GeneralError', message: /session/ });
});

test('each subscription has sessions of its own', async () => {
  const topic = await db.createTopic();
  const client = connect();
  const subscriptions = await Promise.all(range(2).map(() => db.createSubscription(topic, { requires_session: true })));

  await send(client, topic, [1], { sessionId: 'a' });
  const first = await client.acceptSession(topic, subscriptions[0], 'a');
  const second = await client.acceptNextSession(topic, subscriptions[1]);

  await first.setSessionState('mine');
  assert.deepEqual([await first.getSessionState(), await second.getSessionState()], ['mine', null]);
  assert.deepEqual([(await takeOne(first)).body, (await takeOne(second)).body], [1, 1]);
});
