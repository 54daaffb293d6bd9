// The values that node-postgres programs ordinarily pass, and what docs/drivers.md says of them.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import pg from 'pg';

const client = new pg.Client();
await client.connect();
const query = async (text, ...values) => (await client.query({ text, values, rowMode: 'array' })).rows;

const id = randomUUID();
const bytes = Buffer.from([0, 255]);
const [[number]] = await query(
  'SELECT sb.send($1, body_bytes => $2, message_id => $3, session_id => $4, properties => $5, ttl => $6, subject => $7)',
  'orders', bytes, id, 7, { n: 1 }, 3600, null);
assert.equal(typeof number, 'string');
assert.deepEqual(
  await query('SELECT body_bytes, message_id, session_id, properties, (expires_at - enqueued_at)::text FROM sb.peek($1, $2)', 'orders', 1),
  [[bytes, id, '7', { n: 1 }, '01:00:00']]);

// One cast sends the call to the overload, and the other parameters still have no type.
await query('SELECT sb.send_batch($1, $2, $3::uuid[], session_id => $4, properties => $5, scheduled_at => $6)',
  'orders', ['m'], [id], 8, { n: 2 }, new Date(0));
assert.deepEqual(await query("SELECT body, message_id, properties FROM sb.peek('orders', session_id => $1)", 8), [['m', id, { n: 2 }]]);

const tokens = (await query('SELECT lock_token FROM sb.receive($1, $2, wait => $3)', 'orders', 10, '1 s')).flat();
assert.equal(tokens.length, 2);
assert.deepEqual(await query('SELECT sb.complete_batch($1)', tokens), [[[]]]);
assert.deepEqual(await query('CALL sb.wait($1, $2)', ['orders'], 0), [[[]]]);
await client.end();
