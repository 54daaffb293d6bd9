// The idle links of the "gateway" scenario: a streaming receiver on each of the
// queues idle1, idle2 and so on, which completes whatever comes.
//
// Usage: idle.js CONNECTION-STRING LINKS CONNECTIONS
//
// Each queue must hold a message, which shows that its link is up.  A line of
// input is answered, with the number of links, once they all are.

import { createInterface } from 'node:readline';
import { ServiceBusClient } from '@azure/service-bus';

// Fewer than the connections that the gateway lets authenticate at once.
const OPENED_TOGETHER = 20;

const [connectionString, links, connections] = process.argv.slice(2);
const clients = Array.from({ length: Number(connections) }, () => new ServiceBusClient(connectionString));
let opened = 0;

function open(number) {
  return new Promise((resolve) => {
    clients[number % clients.length].createReceiver(`idle${number}`).subscribe({
      processMessage: async () => resolve(),
      processError: async ({ error }) => {
        console.error(error);
        process.exit(1);
      },
    });
  });
}

async function openInTurn() {
  while (opened < Number(links)) {
    await open(++opened);
  }
}

await Promise.all(Array.from({ length: OPENED_TOGETHER }, openInTurn));
createInterface({ input: process.stdin })
  .on('line', () => console.log(opened))
  .on('close', () => process.exit(0));
