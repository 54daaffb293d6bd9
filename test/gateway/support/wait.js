// Waiting for a condition.

import { setTimeout as sleep } from 'node:timers/promises';

// So long that only a fault reaches it, in milliseconds.
export const patience = 1000 * (process.env.PG_TEST_TIMEOUT_DEFAULT ?? 180);

// Calls the function until it gives something true, and returns that.
export async function until(condition, description = String(condition)) {
  const deadline = Date.now() + patience;

  for (;;) {
    const result = await condition();

    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${description}`);
    await sleep(10);
  }
}
