// What a test file starts with: a database, a gateway and clients of the SDK.

import { createHmac } from 'node:crypto';
import { after, afterEach } from 'node:test';
import { ServiceBusAdministrationClient, ServiceBusClient } from '@azure/service-bus';
import { Database } from './database.js';
import { Gateway } from './gateway.js';
import { patience } from './wait.js';

export { patience, until } from './wait.js';

// The administration client would send even loopback requests through a proxy.
for (const name of Object.keys(process.env)) {
  if (/_proxy$/i.test(name)) delete process.env[name];
}

// A SAS token for the URI, which expires at that many seconds since 1970.
export function signToken({ name, key }, uri, expiry = Math.floor(Date.now() / 1000) + 3600) {
  const resource = encodeURIComponent(uri);
  const signature = createHmac('sha256', key).update(`${resource}\n${expiry}`).digest('base64');

  return `SharedAccessSignature sr=${resource}&sig=${encodeURIComponent(signature)}&se=${expiry}&skn=${name}`;
}

// Starts a gateway with these arguments.  All of it ends with the test file.
export async function setUp(gatewayArgs) {
  const db = await Database.create();
  const gateways = [];
  const clients = [];

  async function startGateway(args) {
    const started = await new Gateway(db, args).start();

    gateways.push(started);
    return started;
  }

  const key = await db.createKey('manage');
  const gateway = await startGateway(gatewayArgs);

  // A client that is closed when the present test ends.  By default it may do
  // everything, and does not retry.
  function connect({ credential = key, via = gateway, retryOptions, ...options } = {}) {
    const client = new ServiceBusClient(via.connectionString(credential), {
      retryOptions: { maxRetries: 0, timeoutInMs: patience, ...retryOptions },
      ...options,
    });

    clients.push(client);
    return client;
  }

  function administer({ credential = key, via = gateway } = {}) {
    return new ServiceBusAdministrationClient(via.connectionString(credential), { retryOptions: { maxRetries: 0 } });
  }

  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));
  after(async () => {
    try {
      await Promise.all(gateways.map((each) => each.close()));
    } finally {
      await db.drop();

      // Some timers of the SDK outlive its clients.
      setTimeout(() => process.exit(), 500).unref();
    }
  });

  return { db, gateway, key, connect, administer, startGateway };
}
