// Sending and receiving with the SDK, in ways that do not depend on speed.

import assert from 'node:assert/strict';
import { patience, until } from './wait.js';

// The SDK removes receiveMode from the options that it is given.
export const deleting = () => ({ receiveMode: 'receiveAndDelete' });
export const notRenewing = () => ({ maxAutoLockRenewalDurationInMs: 0 });

export function range(count) {
  return [...Array(count).keys()];
}

export function bodies(messages) {
  return messages.map((message) => message.body);
}

export function ascending(numbers) {
  return [...numbers].sort((a, b) => a - b);
}

export async function collect(iterable) {
  const items = [];

  for await (const item of iterable) items.push(item);
  return items;
}

// Sends a message with each body, as one batch.
export async function send(client, entity, contents, fields) {
  const sender = client.createSender(entity);

  await sender.sendMessages(contents.map((body) => ({ body, ...fields })));
  await sender.close();
}

// Receives exactly so many messages.
export async function take(receiver, count) {
  const messages = [];

  while (messages.length < count) {
    const more = await receiver.receiveMessages(count - messages.length, { maxWaitTimeInMs: patience });

    assert(more.length > 0, `only ${messages.length} of ${count} messages came`);
    messages.push(...more);
  }
  return messages;
}

export async function takeOne(receiver) {
  return (await take(receiver, 1))[0];
}

// What a short wait brings.  If the machine stalls, the SDK closes the link.
export function glance(receiver) {
  return receiver.receiveMessages(10, { maxWaitTimeInMs: 50 });
}

// Subscribes, and gathers the messages that were handled, and the errors.
export function stream(receiver, options, handle = () => {}) {
  const messages = [];
  const errors = [];
  const subscription = receiver.subscribe(
    {
      async processMessage(message) {
        await handle(message);
        messages.push(message);
      },
      async processError({ error }) {
        errors.push(error);
      },
    },
    options,
  );

  return {
    messages,
    errors,
    close: () => subscription.close(),
    received: (count) => until(() => messages.length >= count && messages, `${count} messages`),
    failed: () => until(() => errors[0], 'an error'),
  };
}

// The bodies that the entity holds in any state, in order, as SQL sees them.
export async function stored(db, entity) {
  const texts = await db.column('SELECT body FROM sb.messages WHERE entity = $1 ORDER BY sequence_number', entity);

  return texts.map((text) => JSON.parse(text));
}

export function emptied(db, entity) {
  return db.until('count(*) = 0 FROM sb.messages WHERE entity = $1', entity);
}

// Waits until the gateways have left the database alone for this long.
export function quiet(db, interval = '50 ms') {
  return db.until(
    `bool_and(state = 'idle' AND state_change < clock_timestamp() - $1::interval)
     FROM pg_stat_activity WHERE application_name = 'sbmsg-amqp' AND datname = current_database()`,
    interval,
  );
}

// Runs a test of renewal with a short lock, given in milliseconds.  A stalled
// machine can lose such a lock, so then it has another try with a longer one.
export async function withShortLock(attempt, duration = 1000) {
  try {
    await attempt(duration);
  } catch (error) {
    if (!/LockLost$/.test(error.code) || duration > 10_000) throw error;
    await withShortLock(attempt, duration * 4);
  }
}
