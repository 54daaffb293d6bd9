// A new database with sbmsg installed, on the server that the PG variables name.

import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { promisify } from 'node:util';
import pg from 'pg';
import { until } from './wait.js';

async function administer(...statements) {
  const client = new pg.Client();

  await client.connect();
  try {
    for (const statement of statements) await client.query(statement);
  } finally {
    await client.end();
  }
}

// The server refuses to be run by anybody but the owner of its files.
function pgCtl(...args) {
  const { uid, gid } = statSync(process.env.SBMSG_TEST_PGDATA);

  return promisify(execFile)('pg_ctl', ['--pgdata', process.env.SBMSG_TEST_PGDATA, ...args], { uid, gid, cwd: '/' });
}

export class Database {
  name = `test_${randomBytes(4).toString('hex')}`;

  // The gateway's own user, who has no rights.
  gatewayUser = `${this.name}_gateway`;

  #roles = [this.gatewayUser];
  #pool = new pg.Pool({ database: this.name, max: 3 });
  #serial = 0;

  static async create() {
    const db = new Database();

    // The pool replaces an idle connection that a restart has broken.
    db.#pool.on('error', () => {});
    await administer(`CREATE DATABASE ${db.name}`, `CREATE ROLE ${db.gatewayUser} LOGIN`);
    await db.rows('CREATE EXTENSION sbmsg');
    return db;
  }

  async drop() {
    await this.#pool.end();
    await administer(
      `DROP DATABASE ${this.name} WITH (FORCE)`,
      `DROP ROLE IF EXISTS ${this.#roles.join(', ')}`,
      'CHECKPOINT', // Or a later test's crash would replay the drop, with a warning.
    );
  }

  // Statements run as a superuser.  A bigint comes back as a string.
  async rows(sql, ...values) {
    return (await this.#pool.query(sql, values)).rows;
  }

  async column(sql, ...values) {
    return (await this.rows(sql, ...values)).map((row) => Object.values(row)[0]);
  }

  async value(sql, ...values) {
    return (await this.column(sql, ...values))[0];
  }

  // The condition is whatever may follow SELECT.
  until(condition, ...values) {
    return until(() => this.value(`SELECT ${condition}`, ...values), condition);
  }

  // Lends the function a connection of its own, for a transaction.
  async withConnection(use) {
    const connection = await this.#pool.connect();

    try {
      return await use(connection);
    } finally {
      connection.release(true);
    }
  }

  // Calls a function of schema sb with the named arguments, and returns its result.
  call(name, args) {
    const list = Object.keys(args).map((argument, index) => `"${argument}" => $${index + 1}`);

    return this.value(`SELECT sb.${name}(${list.join(', ')})`, ...Object.values(args));
  }

  uniqueName(prefix) {
    return `${prefix}${++this.#serial}`;
  }

  // These three return the new entity's name.  The settings are those of SQL.
  createQueue(settings) {
    return this.call('create_queue', { name: this.uniqueName('queue'), ...settings });
  }

  createTopic(settings) {
    return this.call('create_topic', { name: this.uniqueName('topic'), ...settings });
  }

  async createSubscription(topic, settings) {
    const args = { topic, name: this.uniqueName('subscription'), ...settings };

    await this.call('create_subscription', args);
    return args.name;
  }

  // Makes a key for a new role that has these rights, if any, on the entity or
  // else on the namespace.
  async createKey(rights, entity = null) {
    const name = this.uniqueName('key');
    const role = `${this.name}_${name}`;

    this.#roles.push(role);
    await this.rows(`CREATE ROLE ${role}`);
    if (rights) await this.call('grant', { rights, role, entity });
    return { name, role, key: await this.value('SELECT sb.create_access_key($1, $2)', name, role) };
  }

  // In mode "immediate", the next start goes through crash recovery.
  async stopServer(mode = 'immediate') {
    await pgCtl('stop', '--mode', mode);
  }

  async startServer() {
    await pgCtl('start', '--log', process.env.SBMSG_TEST_SERVER_LOG);
  }
}
