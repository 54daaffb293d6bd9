#!/usr/bin/env node
// Send and receive orders with the Azure Service Bus SDK.  Only the connection
// string says that the broker is sbmsg's gateway.
//
// Usage: service_bus.js send ITEM QUANTITY
//        service_bus.js receive
//
// Needs "npm ci", and a connection string in SERVICEBUS_CONNECTION_STRING.

import { ServiceBusClient } from '@azure/service-bus';

const QUEUE = 'orders';

async function send(client, item, quantity) {
  await client.createSender(QUEUE).sendMessages({ subject: 'placed', body: { item, quantity } });
  console.log(`sent ${quantity} x ${item}`);
}

async function receive(client) {
  const receiver = client.createReceiver(QUEUE);
  const messages = await receiver.receiveMessages(10, { maxWaitTimeInMs: 10_000 });

  for (const message of messages) {
    console.log(`received ${message.body.quantity} x ${message.body.item}`);
    await receiver.completeMessage(message);
  }
  if (messages.length === 0) {
    console.log('no order came');
  }
}

function chooseAction([command, ...words]) {
  if (command === 'send' && words.length === 2 && /^\d+$/.test(words[1])) {
    return (client) => send(client, words[0], Number(words[1]));
  }
  return command === 'receive' && words.length === 0 ? receive : undefined;
}

const action = chooseAction(process.argv.slice(2));
const connectionString = process.env.SERVICEBUS_CONNECTION_STRING;

if (!action || !connectionString) {
  console.error('usage: SERVICEBUS_CONNECTION_STRING=... service_bus.js {send ITEM QUANTITY | receive}');
  process.exit(2);
}

const client = new ServiceBusClient(connectionString);
try {
  await action(client);
} finally {
  await client.close();
}
