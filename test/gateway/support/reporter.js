// Reports each case of node:test on a line, in the form that Sbmsg::Gateway reads.

import { inspect } from 'node:util';

function comment(text) {
  return `${text.replace(/^/gm, '# ')}\n`;
}

export default async function* report(events) {
  const path = [];

  for await (const { type, data } of events) {
    if (type === 'test:start') {
      path.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:pass' && data.details.type !== 'suite' && !data.skip) {
      yield `ok - ${path.slice(0, data.nesting + 1).join(': ')} (${Math.round(data.details.duration_ms)} ms)\n`;
    } else if (type === 'test:fail') {
      yield `not ok - ${[...path.slice(0, data.nesting), data.name].join(': ')}\n`;
      yield comment(inspect(data.details.error.cause ?? data.details.error));
    } else if (type === 'test:diagnostic' && data.message.startsWith('Error')) {
      yield comment(data.message);
    }
  }
}
