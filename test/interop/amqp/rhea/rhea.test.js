// rhea against the broker at BROKER_ADDRESS.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { test } from "node:test";
import rhea from "rhea";

const [host, port] = process.env.BROKER_ADDRESS.split(":");

/** Runs a test with a name of its own and a way to connect, and closes what it opened. */
function scenario(title, body) {
  test(title, { timeout: 30_000 }, (t) =>
    body(randomUUID(), (options) => {
      const connection = rhea.create_container().connect({ host, port, reconnect: false, ...options });
      connection.on("disconnected", () => {});
      t.after(() => connection.close());
      return connection;
    }),
  );
}

/** Sends as fast as credit allows, and waits until all are accepted. */
async function send(connection, address, messages) {
  const sender = connection.open_sender(address);
  const accepted = take(sender, "accepted", messages.length);
  for (const message of messages) {
    if (!sender.sendable()) await once(sender, "sendable");
    sender.send(message);
  }
  await accepted;
}

async function take(link, event, count) {
  const contexts = [];
  for await (const [context] of on(link, event)) {
    if (contexts.push(context) === count) return contexts;
  }
}

async function bodies(receiver, count) {
  return (await take(receiver, "message", count)).map((context) => context.message.body);
}

scenario("ten thousand messages pass in order, with SASL and without", async (queue, connect) => {
  const sent = Array.from({ length: 10_000 }, (_, n) => ({ n, text: "Grüße" }));
  const received = bodies(connect().open_receiver(queue), sent.length);
  await send(connect({ username: "ann", password: "secret" }), queue, sent.map((body) => ({ body, durable: true })));
  assert.deepEqual(await received, sent);
});

scenario("a large message spans frames", async (queue, connect) => {
  const content = Buffer.alloc(2 << 20, "weir");
  await send(connect(), queue, [{ body: rhea.message.data_section(content) }]);
  const [body] = await bodies(connect({ max_frame_size: 4096 }).open_receiver(queue), 1);
  assert.ok(content.equals(body.content));
});

scenario("a selector compares unsigned numbers", async (queue, connect) => {
  await send(connect(), queue, [-1, 0, 7, 2.5].map((n) => ({ body: n, application_properties: { n } })));
  const receiver = connect().open_receiver({ source: { address: queue, filter: rhea.filter.selector("n > 0") } });
  assert.deepEqual(await bodies(receiver, 2), [7, 2.5]);
});

scenario("a drain uses up the credit", async (queue, connect) => {
  await send(connect(), queue, [{ body: "only" }]);
  const receiver = connect().open_receiver({ source: queue, credit_window: 0 });
  await once(receiver, "receiver_open");
  receiver.add_credit(10);
  receiver.drain_credit();
  const [got] = await Promise.all([bodies(receiver, 1), once(receiver, "receiver_drained")]);
  assert.deepEqual([got, receiver.credit], [["only"], 0]);
});

scenario("a failed delivery comes back counted", async (queue, connect) => {
  await send(connect(), queue, [{ body: "x" }]);
  const receiver = connect().open_receiver({ source: queue, autoaccept: false });
  const [first] = await once(receiver, "message");
  first.delivery.modified({ delivery_failed: true });
  const [second] = await once(receiver, "message");
  assert.equal(second.message.delivery_count, 1);
});

scenario("a reply reaches a dynamic source by the anonymous relay", async (_, connect) => {
  const replies = connect().open_receiver({ source: { dynamic: true } });
  await once(replies, "receiver_open");
  const received = bodies(replies, 1);
  await send(connect(), {}, [{ to: replies.source.address, body: "pong" }]);
  assert.deepEqual(await received, ["pong"]);
});

scenario("a durable subscription outlives a detach", async (name, connect) => {
  const connection = connect();
  const subscription = { name, source: { address: `topic://${name}`, durable: 2, expiry_policy: "never" } };
  const first = connection.open_receiver(subscription);
  await once(first, "receiver_open");
  first.detach();
  await once(first, "receiver_close");
  await send(connect(), `topic://${name}`, [{ body: "while away", durable: true }]);
  assert.deepEqual(await bodies(connection.open_receiver(subscription), 1), ["while away"]);
});

scenario("a resend is not repeated", async (queue, connect) => {
  const marked = (n) => ({ body: n, message_annotations: { "x-opt-weir-source": queue, "x-opt-weir-sequence": n } });
  await send(connect(), queue, [1, 2].map(marked));
  await send(connect(), queue, [1, 2, 3].map(marked));
  assert.deepEqual(await bodies(connect().open_receiver(queue), 3), [1, 2, 3]);
});
