// The administration endpoint's HTTP and XML, with clients that the SDK would never be.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertIncludes, entry, httpClient, RawConnection } from './support/admin.js';
import { setUp, signToken, until } from './support/index.js';

// No connection is to run out of time, unless that is the test.
const patient = ['--auth-timeout', '3600'];
const { db, gateway, key, startGateway } = await setUp(patient);
const http = httpClient(gateway, key);
const token = signToken(key, 'sb://localhost/');
const queue = await db.createQueue();
const description = entry('QueueDescription');

function head(method, path, ...headers) {
  return [`${method} /${path} HTTP/1.1`, 'Host: localhost', `Authorization: ${token}`, ...headers, '', ''].join('\r\n');
}

function creation(name, ...headers) {
  return head('PUT', name, `Content-Length: ${description.length}`, ...headers);
}

function exists(name) {
  return db.value('SELECT count(*) = 1 FROM sb.entities WHERE entity = $1', name);
}

// Keeps the creation of a queue waiting in the database while the function runs.
function whileCreationWaits(connection, name, action) {
  return db.withConnection(async (blocker) => {
    await blocker.query('BEGIN');
    await blocker.query('SELECT sb.create_queue($1)', [name]);
    await connection.send(creation(name) + description);
    await db.until(`count(*) = 1 FROM pg_stat_activity WHERE usename = $1 AND wait_event_type = 'Lock'`, db.gatewayUser);
    await action();
    await blocker.query('ROLLBACK');
  });
}

test('pipelined requests are served one at a time, in order', async () => {
  const connection = new RawConnection(gateway);
  const get = head('GET', 'piped');

  await connection.send(get + creation('piped') + description + get + head('DELETE', 'piped') + head('GET', 'piped', 'Connection: close'));
  assert.deepEqual(await connection.closed(), [404, 201, 200, 200, 404]);
});

test('a request may come a byte at a time, and its body in chunks', async () => {
  const connection = new RawConnection(gateway);
  const chunks = [description.slice(0, 20), description.slice(20)].map((chunk) => `${chunk.length.toString(16)}\r\n${chunk}\r\n`);

  for (const byte of head('PUT', 'chunked', 'Empty:', 'Transfer-Encoding: chunked') + chunks.join('')) await connection.send(byte);

  // A trailer is no header, of this request or of the next.
  await connection.send(`0\r\nIf-Match: *\r\nHost: x\r\n\r\n${creation('chunked2', 'Connection: close')}${description}`);
  assert.deepEqual(await connection.closed(), [201, 201]);
});

test('a client that expects 100 is asked for its body', async () => {
  const connection = new RawConnection(gateway);

  await connection.send(creation('expected', 'Expect: 100-continue', 'Connection: close'));
  assert.deepEqual(await connection.responses(1), [100]);
  await connection.send(description);
  assert.deepEqual(await connection.closed(), [100, 201]);
});

test('a bad head is refused without waiting for more, and ends the connection', async () => {
  for (const [request, status] of [
    ['PUT /$nonsense HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999\r\nExpect: 100-continue\r\n\r\n', 401],
    [head('PUT', 'q', 'Content-Length: 524289', 'Expect: 100-continue'), 413],
    [`${head('PUT', 'q', 'Transfer-Encoding: chunked')}80001\r\n${'x'.repeat(524289)}\r\n0\r\n\r\n`, 413],
    [head('GET', 'q'.repeat(17000)), 431],
    [`GET /${'q'.repeat(50000)}`, 414],
    [`GET /q HTTP/1.1\r\n${'A: b\r\n'.repeat(3000)}`, 431],
    [head('GET', queue, `Authorization: ${token}`), 400],
    [head('PUT', 'q', 'Content-Length: 1', 'Content-Length: 2'), 400],
    [head('PUT', 'q', 'Content-Length: 1', 'Transfer-Encoding: chunked'), 400],
    [head('PUT', 'q', 'Content-Length: -1'), 400],
    [head('PUT', 'q', 'Transfer-Encoding: gzip'), 400],
    [head('PUT', 'q', 'Content-Length : 1'), 400],
    ['\x16\x03\x01\x02\x00', 400],
  ]) {
    const connection = new RawConnection(gateway);

    await connection.send(request);

    // libmicrohttpd 0.9.75 repeats the head of some of its own refusals.
    assert.deepEqual([...new Set(await connection.closed())], [status], request.slice(0, 300));
  }
});

test('a body of the largest size is accepted', async () => {
  assert.equal((await http('PUT', '/largest', { body: description.padEnd(524288) })).status, 201);
});

test('a bad URL or method is refused, but a bad token first', async () => {
  for (const [method, path, status] of [
    ['GET', '/', 400],
    ['GET', '/q%00', 400],
    ['GET', '/q%zz', 400],
    ['GET', '/q%ff', 400],
    ['GET', '/q%0d%0a', 400],
    ['GET', '/Subscriptions/s', 400],
    ['GET', '/t/Subscriptions/s/Other', 400],
    ['GET', '/t/Subscriptions/s/Rules/r/more', 400],
    ['GET', '/$Resources/Queues?$top=0', 400],
    ['GET', '/$Resources/Queues?$top=x', 400],
    ['GET', '/$Resources/Queues?$skip=-1', 400],
    ['GET', '/$Resources/Queues?%', 400],
    ['GET', '/%24resources/queues/?%24skip=2147483647&$top=2147483647', 200],
    ['GET', '/$Resources/EventHubs', 404],
    ['GET', `/${'q'.repeat(10000)}`, 404],
    ['POST', `/${queue}`, 405],
    ['HEAD', `/${queue}`, 405],
    ['DELETE', '/$Resources/Queues', 405],
    ['PUT', '/$namespaceinfo', 405],
    ['PUT', '/empty', 400],
  ]) {
    assert.equal((await http(method, path)).status, status, `${method} ${path}`);
    for (const bad of ['Bearer x', '', signToken({ ...key, key: 'wrong' }, 'sb://localhost/')]) {
      assert.equal((await http(method, path, { token: bad })).status, 401, `${method} ${path} with "${bad}"`);
    }
  }
});

test('bad XML is refused, and nothing is made', async () => {
  const withMetadata = (text) => entry('QueueDescription', `<UserMetadata>${text}</UserMetadata>`);
  const attributes = Array.from({ length: 40000 }, (_, index) => `a${index}=">"`).join(' ');

  for (const [body, message] of [
    ['{"json": true}', /not well formed/],
    [description.slice(0, -1), /not well formed/],
    [description.slice(0, -'</entry>'.length), /not well formed/],
    [`${description}x`, /not well formed/],
    ['', /not well formed/],
    [withMetadata('&undefined;'), /not well formed/],
    [withMetadata('&#1;'), /not well formed/],
    [`<!DOCTYPE entry [<!ENTITY e "text">]>${withMetadata('&e;')}`, /document type/],
    [`<!DOCTYPE entry SYSTEM "absent.dtd">${description}`, /document type/],
    [withMetadata(`${'<a>'.repeat(13)}${'</a>'.repeat(13)}`), /nested more than 16 deep/],
    ['<a>'.repeat(100000), /nested more than 16 deep/],
    [`<entry ${attributes}/>`, /more than 32 attributes/],
    [Buffer.from(`\ufeff${description}`, 'utf16le'), /not UTF-8/],
    [Buffer.from(withMetadata('\xe9'), 'latin1'), /not UTF-8/],
    ['<entry/>', /not an ATOM entry/],
    ['<feed><content><QueueDescription/></content></feed>', /not an ATOM entry/],
    [entry('EventHubDescription'), /must hold a QueueDescription or/],
    [entry('SubscriptionDescription'), /must hold a QueueDescription or/],
  ]) {
    const response = await http('PUT', '/refused', { body });

    assert.equal(response.status, 400);
    assert.match(response.body, message);
  }
  assert.equal(await exists('refused'), false);
});

test('nothing of a body reaches the log, whatever libxml2 thinks of it', async () => {
  const logged = await startGateway(patient);

  for (const body of [
    '<entry xml:id="1&#10;private"/>',
    '<entry xml:id="private"><a xml:id="private"/></entry>',
    '<entry xml:space="private" xmlns="private words" private:a="1"/>',
    '<?xml version="1.1"?><private/>',
    '<entry><![CDATA[private\x01]]></entry>',
    '<entry></private>',
  ]) {
    assert.equal((await httpClient(logged, key)('PUT', '/refused', { body })).status, 400);
  }
  await logged.stop();
  assert.doesNotMatch(logged.log, /private/);
});

test('nothing is parsed after an error, where the limits would no longer hold', async () => {
  // These defaults would take hours to apply.
  const defaults = Array.from({ length: 15000 }, (_, index) => `a${index} CDATA ""`).join(' ');
  const costly = `<!DOCTYPE entry [<!ATTLIST a ${defaults}>]><entry>${'<a/>'.repeat(60000)}</entry>`;

  for (const error of ['<!-- a -- b -->', '<?xml version="1.0" standalone="maybe"?>', ' <?xml version="1.0"?>']) {
    const response = await http('PUT', '/refused', { body: error + costly });

    assert.equal(response.status, 400);
    assert.match(response.body, /not well formed/);
  }
});

test('XML may be spelt in other ways than the SDK spells it', async () => {
  const body = `\ufeff<?xml version="1.0" encoding="utf-16"?><!-- a comment -->
    <a:entry xmlns:a="http://www.w3.org/2005/Atom" xmlns:b="urn:b" xmlns:x="http://www.w3.org/2001/XMLSchema-instance">
      <a:content><b:QueueDescription>
        <b:UserMetadata><![CDATA[<é>]]>&#13;&#x1F600;</b:UserMetadata>
        <b:LockDuration x:nil="true"/> <b:MaxDeliveryCount> 4 </b:MaxDeliveryCount> <b:RequiresSession>1</b:RequiresSession>
        <b:MessageCount>9</b:MessageCount> <b:Newfangled/>
      </b:QueueDescription></a:content>
    </a:entry>`;

  assert.match((await http('PUT', '/spelt', { body })).body, /<UserMetadata>&lt;é&gt;&#13;😀</u);
  assertIncludes(await db.value(`SELECT to_jsonb(e) FROM sb.entities e WHERE entity = 'spelt'`), {
    metadata: '<é>\r😀',
    lock_duration: '00:01:00',
    max_delivery_count: 4,
    requires_session: true,
  });
});

test("a forward takes a token for its destination, of the request's own key", async () => {
  const body = entry('QueueDescription', `<ForwardTo>sb://localhost/${queue}</ForwardTo>`);
  const put = (headers) => http('PUT', '/source', { body, scope: 'source', headers });
  const header = (credential, path) => ({ ServiceBusSupplementaryAuthorization: signToken(credential, `sb://localhost/${path}`) });

  for (const headers of [{}, header(key, 'elsewhere'), header(await db.createKey('manage'), queue)]) {
    assert.equal((await put(headers)).status, 401);
  }
  assert.equal((await put(header(key, queue))).status, 201);
});

test('a Host that is no host name is not repeated', async () => {
  const { body } = await http('GET', `/${queue}`, { headers: { host: 'a/Subscriptions/"<b>' } });

  assert(body.includes(`<id>sb://localhost/${queue}</id>`), body);
});

test('a client that stops reading is served no further', async () => {
  const connection = new RawConnection(gateway);
  const topic = await db.createTopic();
  const path = `${topic}/subscriptions/${await db.createSubscription(topic)}`;
  const pages = 20;

  // Together the pages are some 30 MB, which no socket's buffers hold.
  await db.rows(`SELECT sb.create_rule($1, 'r' || n, filter => format('a = %L', repeat('&', 3000))) FROM generate_series(1, 100) n`, path);
  connection.socket.pause();
  await connection.send(head('GET', `${path}/Rules`).repeat(pages) + creation('unread', 'Connection: close') + description);

  // Another client asks for more, later; so the first would be done, if nothing held it back.
  for (let page = 0; page < pages + 3; page++) assert.equal((await http('GET', `/${path}/Rules`)).status, 200);
  assert.equal(await exists('unread'), false);

  connection.socket.resume();
  assert.deepEqual(await connection.closed(), [...Array(pages).fill(200), 201]);
});

test('a connection that is idle, or slow to send a request, is closed', async () => {
  const hasty = await startGateway(['--auth-timeout', '1']);

  // On a loaded machine, the time may run out before the token has been checked.
  const authenticated = () =>
    until(async () => {
      const connection = new RawConnection(hasty);

      await connection.send(head('GET', queue));
      await until(() => connection.isClosed || connection.statuses.length > 0);
      return connection.statuses.length > 0 && connection;
    });
  const [idle, slow] = await Promise.all([authenticated(), authenticated()]);

  await slow.send('GET /');
  await until(() => slow.send('q').then(() => slow.isClosed));
  assert.deepEqual([await idle.closed(), slow.statuses], [[200], [200]]);
  await hasty.stop();
});

test('a head with too many parts to index ends its connection, and harms no other', async () => {
  const hasty = await startGateway(['--auth-timeout', '2']);
  const requests = [head('GET', `q?${'a=b&'.repeat(800)}`), head('GET', 'q', `Cookie: ${'a=b;'.repeat(1000)}`)];

  for (const request of requests) {
    const connection = new RawConnection(hasty);

    await connection.send(request);
    assert.deepEqual((await connection.closed()).filter((status) => status < 414), []);
  }
  await until(() => httpClient(hasty, key)('GET', `/${queue}`).then(({ status }) => status === 200, () => false));
  await hasty.stop();
});

test('a refused token ends the connection, whatever came before it', async () => {
  const good = head('GET', queue);
  const bad = good.replace(token, signToken(key, 'sb://localhost/', 1));

  for (const [requests, statuses] of [
    [bad + good, [401]],
    [good + bad + good, [200, 401]],
  ]) {
    const connection = new RawConnection(gateway);

    await connection.send(requests);
    assert.deepEqual(await connection.closed(), statuses);
  }
});

test("a dead-letter queue's token changes nothing of its queue", async () => {
  const path = `${queue}/$DeadLetterQueue`;
  const update = { body: entry('QueueDescription', '<Status>Disabled</Status>'), headers: { 'If-Match': '*' } };

  for (const target of [queue, path, `${path}%2F..`]) {
    for (const [method, options] of [['DELETE'], ['PUT', update]]) {
      assert.match(String((await http(method, `/${target}`, { ...options, scope: path })).status), /^40[014]$/);
    }
  }
  assert.equal(await db.value('SELECT status FROM sb.entities WHERE entity = $1', queue), 'active');
});

test('a token for a URL with escapes covers what the URL names', async () => {
  await db.createQueue({ name: 'outer/inner' });
  for (const path of ['outer%2Finner', '%24Resources/Queues']) {
    assert.match((await http('GET', `/${path}`, { scope: path })).body, /<title type="text">outer\/inner</);
  }
});

test('a client may leave while its request is in the database', async () => {
  const connection = new RawConnection(gateway);

  await whileCreationWaits(connection, 'left', () => connection.socket.resetAndDestroy());
  await until(() => exists('left'));
  assert.equal((await http('GET', '/left')).status, 200);
});

test('stopping closes idle connections, and answers the request in hand', async () => {
  const stopping = await startGateway(patient);
  const [idle, busy] = [new RawConnection(stopping), new RawConnection(stopping)];
  let stopped;

  await idle.send(head('GET', queue));
  await idle.responses(1);
  await whileCreationWaits(busy, 'last', async () => {
    stopped = stopping.stop();
    await idle.closed();
  });
  assert.deepEqual(await busy.closed(), [201]);
  assert.match(busy.received, /^Connection: close/m);
  await stopped;
});
