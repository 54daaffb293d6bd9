// One client of the "gateway" scenario, which sends, receives and completes.
//
// Usage: cycles.js {sdk CONNECTION-STRING | pg DATABASE} BATCH
//
// Each line of input is a number of seconds to work for.  It is answered by the
// number of messages that were completed, which is also the number sent.

import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { ServiceBusClient } from '@azure/service-bus';
import pg from 'pg';

const QUEUE = 'bench';
const BODY = 'x'.repeat(256);

// Bodies are left as bytes, no lock is renewed, and a batch's completions go together.
function connectSdk(connectionString, batch) {
  const client = new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } });
  const sender = client.createSender(QUEUE);
  const receiver = client.createReceiver(QUEUE, { maxAutoLockRenewalDurationInMs: 0, skipParsingBodyAsJson: true });
  const outgoing = Array.from({ length: batch }, () => ({ body: Buffer.from(BODY) }));

  return {
    send: () => sender.sendMessages(batch === 1 ? outgoing[0] : outgoing),
    receive: (count) => receiver.receiveMessages(count),
    complete: (messages) => Promise.all(messages.map((message) => receiver.completeMessage(message))),
    close: () => client.close(),
  };
}

async function connectPg(database, batch) {
  const client = new pg.Client({ database });
  const outgoing = Array(batch).fill(BODY);
  const prepared = async (name, text, ...values) => (await client.query({ name, text, values })).rows;

  await client.connect();
  return {
    send: () => prepared('send', 'SELECT count(*) FROM sb.send_batch($1, $2::text[])', QUEUE, outgoing),
    receive: (count) => prepared('receive', 'SELECT * FROM sb.receive($1, $2)', QUEUE, count),
    complete: async (messages) => {
      const tokens = messages.map((message) => message.lock_token);
      const [{ lost }] = await prepared('complete', 'SELECT cardinality(sb.complete_batch($1)) AS lost', tokens);

      assert.equal(lost, 0);
    },
    close: () => client.end(),
  };
}

// Every client sends as many as it asks for, so none waits for long.
async function cycle(client, batch) {
  await client.send();
  for (let left = batch; left > 0;) {
    const messages = await client.receive(left);

    assert(messages.every((message) => message.body.length === BODY.length));
    await client.complete(messages);
    left -= messages.length;
  }
}

const [driver, address, batchText] = process.argv.slice(2);
const batch = Number(batchText);
const client = await { sdk: connectSdk, pg: connectPg }[driver](address, batch);

for await (const seconds of createInterface({ input: process.stdin })) {
  const deadline = performance.now() + 1000 * Number(seconds);
  let completed = 0;

  do {
    await cycle(client, batch);
    completed += batch;
  } while (performance.now() < deadline);
  console.log(completed);
}
await client.close();
