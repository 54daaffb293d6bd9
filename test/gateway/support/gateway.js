// A running sbmsg-amqp, on a free port of the loopback interface.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from './wait.js';

const host = '127.0.0.1';
const trouble = /Sanitizer|: runtime error: |-CRITICAL \*\*/;
const children = new Set();

process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));
process.on('SIGTERM', () => process.exit(1));

export class Gateway {
  host = host;
  port = 0;

  // All that it has written to stderr, over all its runs.
  log = '';

  #db;
  #args;
  #child;
  #closed;

  constructor(db, args = []) {
    this.#db = db;
    this.#args = args;
  }

  get pid() {
    return this.#child.pid;
  }

  get running() {
    return children.has(this.#child);
  }

  // A restart is on the same port.
  async start() {
    const conninfo = `dbname=${this.#db.name} user=${this.#db.gatewayUser}`;
    const logStart = this.log.length;
    const child = spawn(
      process.env.SBMSG_TEST_GATEWAY,
      ['--listen', `${host}:${this.port}`, '--dbname', conninfo, ...this.#args],
      { stdio: ['ignore', 'ignore', 'pipe'], env: { ...process.env, G_DEBUG: 'fatal-criticals' } },
    );

    await once(child, 'spawn');
    children.add(child);
    this.#child = child;
    this.#closed = once(child, 'close').finally(() => children.delete(child));
    child.stderr.setEncoding('utf8').on('data', (text) => {
      this.log += text;
      process.stderr.write(text);
    });

    const [, port] = await until(() => {
      assert(this.running, `the gateway did not start: ${this.log.slice(logStart)}`);
      return this.log.slice(logStart).match(/listening on \S+:(\d+)\n/);
    });
    this.port = Number(port);
    return this;
  }

  // Fails unless it was still running, and exits cleanly.
  async stop() {
    await this.#end('SIGTERM', [0, null]);
  }

  async kill() {
    await this.#end('SIGKILL', [null, 'SIGKILL']);
  }

  async #end(signal, expected) {
    const child = this.#child;

    assert(child, 'the gateway has not been started');
    child.kill(signal);
    const outcome = await this.#closed;
    this.#child = undefined;
    assert.deepEqual(outcome, expected, `the gateway ended with ${outcome}: ${this.log.slice(-4000)}`);
    assert.doesNotMatch(this.log, trouble);
  }

  // Stops it, unless the test has done so.
  async close() {
    if (this.#child) await this.stop();
  }

  // The credential is a key, or { token } for a ready-made SAS token.
  connectionString({ name, key, token }) {
    return [
      `Endpoint=sb://${host}:${this.port}`,
      token ? `SharedAccessSignature=${token}` : `SharedAccessKeyName=${name};SharedAccessKey=${key}`,
      ...(this.#args.includes('--tls-cert') ? [] : ['UseDevelopmentEmulator=true']),
    ].join(';');
  }
}
