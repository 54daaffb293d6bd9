// A gateway or a database that stalls, stops or dies at a chosen moment.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setUp, until } from './support/index.js';
import { bodies, emptied, notRenewing, quiet, send, stored, stream, takeOne } from './support/messaging.js';

const { db, gateway, connect } = await setUp();

const retryOptions = { maxRetries: 10_000, retryDelayInMs: 20 };

async function awaitStandby(name) {
  await db.rows(`ALTER SYSTEM SET synchronous_standby_names = '${name}'`);
  await db.rows('SELECT pg_reload_conf()');
}

// Commits wait for a standby that does not exist, from when this returns.
async function holdCommits() {
  await awaitStandby('absent');
  await db.rows('CHECKPOINT'); // The checkpointer is the one to announce the setting.
  await db.until("current_setting('synchronous_standby_names') = 'absent'");
  await db.rows('CHECKPOINT');
}

for (const [operation, start] of Object.entries({
  'a send': ({ sender }) => sender.sendMessages({ body: 2 }),
  'a batch': ({ sender }) => sender.sendMessages([{ body: 2 }, { body: 3 }]),
  'a schedule': ({ sender }) => sender.scheduleMessages({ body: 2 }, new Date(Date.now() + 3600_000)),
  'a completion': ({ receiver, message }) => receiver.completeMessage(message),
  'a dead-lettering': ({ receiver, message }) => receiver.deadLetterMessage(message),
})) {
  test(`${operation} is acknowledged only after its commit`, async () => {
    const queue = await db.createQueue({ lock_duration: '1 hour' });
    const client = connect();
    const [sender, receiver] = [client.createSender(queue), client.createReceiver(queue)];
    let acknowledged = false;

    await sender.sendMessages({ body: 1 });
    const message = await takeOne(receiver);

    await holdCommits();
    const done = start({ sender, receiver, message }).then(() => (acknowledged = true));

    try {
      await db.until(
        "count(*) > 0 FROM pg_stat_activity WHERE usename = $1 AND wait_event = 'SyncRep' AND now() > query_start + '100 ms'",
        db.gatewayUser,
      );
      assert(!acknowledged);
    } finally {
      await awaitStandby('');
    }
    await done;
  });
}

test('without its database the gateway is busy, and then carries on', async () => {
  const queue = await db.createQueue();
  const client = connect();
  const sender = client.createSender(queue);

  await sender.sendMessages({ body: 1 });
  await db.stopServer('fast');
  try {
    await assert.rejects(sender.sendMessages({ body: 2 }), { code: 'ServiceBusy', retryable: true });
    await assert.rejects(takeOne(client.createReceiver(queue)), { retryable: true });
  } finally {
    await db.startServer();
  }
  await until(() => sender.sendMessages({ body: 3 }).then(() => true, () => false));
  assert.deepEqual(await stored(db, queue), [1, 3]);
});

const outages = {
  'the gateway is stopped': () => gateway.stop().then(() => gateway.start()),
  'the gateway is killed': () => gateway.kill().then(() => gateway.start()),
  'the database restarts': () => db.stopServer('fast').then(() => db.startServer()),
  'the database crashes': () => db.stopServer('immediate').then(() => db.startServer()),
  'its connections are terminated': () =>
    db.rows('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', db.gatewayUser),
};

for (const [outage, happen] of Object.entries(outages)) {
  test(`after ${outage}, a subscriber is woken and a lock is still good`, async () => {
    const [queue, held] = [await db.createQueue(), await db.createQueue({ lock_duration: '1 hour' })];
    const client = connect({ retryOptions });
    const receiver = client.createReceiver(held);
    const subscriber = stream(client.createReceiver(queue));

    await send(client, held, [1]);
    const message = await takeOne(receiver);

    await send(client, queue, [1]); // Its commit makes the lock durable too.
    await emptied(db, queue);
    await quiet(db);
    await happen();

    await db.call('send', { entity: queue, body: '2' });
    await subscriber.received(2);
    await emptied(db, queue);
    await quiet(db);
    await db.call('send', { entity: queue, body: '3' });
    assert.deepEqual(bodies(await subscriber.received(3)), [1, 2, 3]);

    await receiver.completeMessage(message);
    assert.deepEqual(await stored(db, held), []);
  });
}

test('a gateway that is stopped frees its sessions', async () => {
  const queue = await db.createQueue({ requires_session: true, lock_duration: '1 hour' });
  const client = connect();

  await send(client, queue, [1], { sessionId: 'a' });
  await takeOne(await client.acceptSession(queue, 'a', notRenewing()));
  await outages['the gateway is stopped']();
  assert.equal((await takeOne(await connect().acceptSession(queue, 'a'))).deliveryCount, 0);
});

test('the holder of a session is woken after the database restarts, or told that it is lost', async () => {
  const queue = await db.createQueue({ requires_session: true, lock_duration: '1 hour' });
  const holder = stream(await connect({ retryOptions }).acceptSession(queue, 'a'));

  await quiet(db);
  await outages['the database restarts']();
  await db.call('send', { entity: queue, body: '1', session_id: 'a' });
  await until(() => holder.messages.length > 0 || holder.errors.length > 0);

  // A session must not stay locked with nobody to receive from it.
  if (holder.errors.length > 0) {
    await db.until('count(locked_until) = 0 FROM sb.sessions WHERE entity = $1', queue);
  }
});
