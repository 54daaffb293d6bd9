// Killing the gateway and crashing the database under load, at seeded points.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { setUp, until } from './support/index.js';
import { emptied, range, stream } from './support/messaging.js';

const { db, gateway, connect } = await setUp();

const seed = process.env.SBMSG_TEST_SEED ?? 1;
const rounds = process.env.SBMSG_TEST_LONG ? 40 : 3;
const retryOptions = { maxRetries: 10_000, retryDelayInMs: 20, timeoutInMs: 2000 };
let draws = 0;

function randomBelow(limit) {
  return createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
}

// Senders and consumers that keep account of what was acknowledged.  A retried
// send may be stored twice, so completions go by sequence number as well.
class Load {
  sent = new Set();
  received = new Set();
  completed = new Set();
  resurrected = [];
  batches = [];

  // For each sender and consumer, how much of its work was acknowledged.
  progress = [];

  #sending = true;
  #senders;

  constructor(queue) {
    const clients = range(2).map(() => connect({ retryOptions }));

    this.#senders = [1, 1, 5, 20].map((size, n) => this.#send(clients[n % 2].createSender(queue), size));
    for (const client of clients) this.#consume(client.createReceiver(queue, { maxAutoLockRenewalDurationInMs: 0 }));
  }

  async #send(sender, size) {
    const worker = this.progress.push(0) - 1;

    while (this.#sending) {
      const ids = range(size).map((n) => `${this.batches.length}.${n}`);
      const messages = ids.map((id) => ({ body: id }));

      this.batches.push(ids);
      try {
        await sender.sendMessages(size === 1 ? messages[0] : messages);
      } catch {
        continue; // The SDK does not retry after every kind of broken connection.
      }
      ids.forEach((id) => this.sent.add(id));
      this.progress[worker]++;
    }
  }

  #consume(receiver) {
    const worker = this.progress.push(0) - 1;

    stream(receiver, { maxConcurrentCalls: 50, autoCompleteMessages: false }, async (message) => {
      const copy = `${message.body} at ${message.sequenceNumber}`;

      if (this.completed.has(copy)) this.resurrected.push(copy);
      this.received.add(message.body);
      await receiver.completeMessage(message);
      this.completed.add(copy);
      this.progress[worker]++;
    });
  }

  // Waits until every sender and consumer has done something more.
  async carriesOn() {
    const before = [...this.progress];

    await until(() => this.progress.every((done, worker) => done > before[worker]), 'everybody to carry on');
  }

  async stopSending() {
    this.#sending = false;
    await Promise.all(this.#senders);
  }
}

const faults = {
  'the gateway is killed': async () => {
    await gateway.kill();
    await gateway.start();
  },
  'the database crashes': async () => {
    await db.stopServer('immediate');
    await db.startServer();
  },
  'the gateway is stopped': async () => {
    await gateway.stop();
    await gateway.start();
  },
};

for (const [fault, happen] of Object.entries(faults)) {
  test(`nothing is lost and nothing comes back when ${fault} (seed ${seed})`, async () => {
    const queue = await db.createQueue({ lock_duration: '1 s', max_delivery_count: 1_000_000 });
    const load = new Load(queue);

    try {
      for (let round = 0; round < rounds; round++) {
        await load.carriesOn();
        const point = load.completed.size + randomBelow(300);

        await until(() => load.completed.size >= point);
        await happen();
      }
      await load.carriesOn();
    } finally {
      await load.stopSending();
    }
    await emptied(db, queue);

    assert.deepEqual([...load.sent].filter((id) => !load.received.has(id)), [], 'acknowledged sends were lost');
    assert.deepEqual(load.resurrected, [], 'completed messages came back');
    assert.deepEqual(
      load.batches.filter((ids) => new Set(ids.map((id) => load.received.has(id))).size > 1),
      [],
      'batches were stored in part',
    );
  });
}
