#!/usr/bin/env node
// Ship orders: wait, receive, work, complete.
//
// Usage: consumer.js [NAME]
//
// Run as many as you like; they share the queue.  Each reconnects when it loses
// the server, and stops cleanly on SIGINT or SIGTERM.  To adapt it, change QUEUE
// and handleMessage().
//
// Needs "npm ci".  The connection comes from PGHOST, PGDATABASE and so on.

import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

const QUEUE = 'orders';

// A whole batch must be worked within the queue's lock_duration.
const BATCH_SIZE = 5;

const MIN_RECONNECT_MS = 100;
const MAX_RECONNECT_MS = 5000;

const SQLSTATE_LOCK_LOST = 'SB004';

const [name = 'consumer', ...extraArguments] = process.argv.slice(2);
const stopper = new AbortController();
const stopping = stopper.signal;

// The application's work, which throws if it fails.
//
// A message comes again if its consumer dies before completing it, so doing the
// work twice must be harmless: hence ON CONFLICT.
async function handleMessage(client, message) {
  await client.query(
    `INSERT INTO shipments (order_id, quantity, shipped_by)
     SELECT id, quantity, $2 FROM jsonb_to_record($1) AS (id bigint, quantity int)
     ON CONFLICT (order_id) DO NOTHING`,
    [message.body, name],
  );
}

// Work on one message and settle it.  Returns the outcome.
async function settle(client, message) {
  if (stopping.aborted) {
    // Another consumer can have it at once, and the delivery is not counted.
    await client.query('SELECT sb.release($1)', [message.lock_token]);
    return 'released';
  }

  try {
    await handleMessage(client, message);
  } catch (error) {
    // It comes back after the queue's retry_delay, or is dead-lettered.
    await client.query('SELECT sb.abandon($1, error => $2)', [message.lock_token, error.message]);
    return 'abandoned';
  }

  await client.query('SELECT sb.complete($1)', [message.lock_token]);
  return 'completed';
}

// Receive a batch and settle each message of it.  After an error the rest are
// left alone: they come back when their locks lapse.
async function processBatch(client) {
  const batch = await client.query(
    'SELECT lock_token, message_id, delivery_count, body FROM sb.receive($1, $2)',
    [QUEUE, BATCH_SIZE],
  );

  for (const message of batch.rows) {
    const outcome = await settle(client, message).catch((error) => {
      if (error.code !== SQLSTATE_LOCK_LOST) throw error;
      return 'lock lost'; // it is no longer ours
    });
    console.log(`${name}: ${message.message_id}, delivery ${message.delivery_count}: ${outcome}`);
  }
}

// Sleep in the server until there may be something to receive.
//
// pg has no supported way to cancel a statement, so being told to stop hangs up.
// A wait takes no messages, and the server ends it when its time is up.
async function waitForMessages(client) {
  const hangUp = () => client.end();

  stopping.addEventListener('abort', hangUp);
  try {
    await client.query("CALL sb.wait($1, '30 s')", [[QUEUE]]);
  } finally {
    stopping.removeEventListener('abort', hangUp);
  }
}

async function run() {
  let delay = MIN_RECONNECT_MS;

  // Whatever goes wrong, start again on a new connection, ever more slowly.
  while (!stopping.aborted) {
    const client = new pg.Client({ application_name: name, connectionTimeoutMillis: 10_000 });

    // Unheard, a lost connection would end the process.  The next query reports it.
    client.on('error', () => {});
    try {
      await client.connect();
      while (!stopping.aborted) {
        await waitForMessages(client);
        if (!stopping.aborted) await processBatch(client);
        delay = MIN_RECONNECT_MS;
      }
    } catch (error) {
      if (!stopping.aborted) console.error(`${name}: ERROR: ${error.message || error.code}`);
    }
    await client.end();

    await sleep(delay, null, { signal: stopping }).catch(() => {}); // rejects when told to stop
    delay = Math.min(delay * 2, MAX_RECONNECT_MS);
  }
  console.log(`${name}: stopped`);
}

if (extraArguments.length > 0) {
  console.error('usage: consumer.js [NAME]');
  process.exit(1);
}
stopping.addEventListener('abort', () => console.log(`${name}: stopping`));
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => stopper.abort());
}
await run();
