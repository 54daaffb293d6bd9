// What the tests of the administration endpoint share.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { signToken } from './index.js';
import { until } from './wait.js';

export const never = 'P10675199DT2H48M5.4775807S';

export const notFound = { statusCode: 404, code: 'MessageEntityNotFoundError' };
export const alreadyExists = { statusCode: 409, code: 'MessageEntityAlreadyExistsError' };
export const unauthorized = { statusCode: 401, code: 'UnauthorizedRequestError' };
export const badRequest = (message) => ({ statusCode: 400, code: 'ServiceError', message });

export function assertIncludes(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, actual[name]])), expected);
}

export async function collect(iterable) {
  const items = [];

  for await (const item of iterable) items.push(item);
  return items;
}

export function entry(description, content = '') {
  return (
    '<entry xmlns="http://www.w3.org/2005/Atom"><content type="application/xml">' +
    `<${description} xmlns="http://schemas.microsoft.com/netservices/2010/10/servicebus/connect"` +
    ` xmlns:i="http://www.w3.org/2001/XMLSchema-instance">${content}</${description}></content></entry>`
  );
}

// Makes one request, by default with a token for the whole namespace.
export function httpClient(gateway, key) {
  return async (method, path, { body, headers, scope = '', token = signToken(key, `sb://localhost/${scope}`) } = {}) => {
    const { host, port } = gateway;
    const sent = request({ host, port, method, path, agent: false, headers: { authorization: token, ...headers } });
    const [response] = await once(sent.end(body), 'response');

    return { status: response.statusCode, body: await text(response) };
  };
}

// A connection that sends exactly the bytes that it is given.
export class RawConnection {
  received = '';
  isClosed = false;

  constructor({ host, port }) {
    this.socket = connect({ host, port, noDelay: true }).setEncoding('utf8');
    this.socket.on('data', (piece) => (this.received += piece));
    this.socket.on('error', () => {});
    this.socket.on('close', () => (this.isClosed = true));
  }

  get statuses() {
    return [...this.received.matchAll(/^HTTP\/1\.1 (\d+) /gm)].map(([, status]) => Number(status));
  }

  send(bytes) {
    return new Promise((resolve) => this.socket.write(bytes, resolve));
  }

  async responses(count) {
    await until(() => this.statuses.length >= count, `${count} responses`);
    return this.statuses;
  }

  async closed() {
    await until(() => this.isClosed, `the end of a connection that has had: ${this.received.slice(0, 300)}`);
    return this.statuses;
  }
}
