// stompjs against the broker's WebSocket at $BROKER.
import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { test } from "node:test";

import { Client, Versions } from "@stomp/stompjs";
import WebSocket from "ws";

const patience = { timeout: 30_000 };
const newQueue = () => `/queue/${randomUUID()}`;

async function connect(t, options = {}) {
  const events = new EventEmitter();
  const versions = options.stompVersions ?? Versions.default;
  const client = new Client({
    webSocketFactory: () => new WebSocket(process.env.BROKER, versions.protocolVersions()),
    reconnectDelay: 0,
    onConnect: () => events.emit("connected"),
    onStompError: (frame) => events.emit("refused", frame),
    onDisconnect: () => events.emit("goodbye"),
    onWebSocketClose: (event) => events.emit("closed", event),
    ...options,
  });
  t.after(() => client.deactivate());
  client.activate();
  await once(events, "connected");
  return Object.assign(client, { events });
}

// listen returns a function that awaits an event's next value.
function listen(emitter, event) {
  const values = on(emitter, event);
  return async () => (await values.next()).value[0];
}

function subscribe(client, destination, headers = {}) {
  const id = randomUUID();
  client.subscribe(destination, (message) => client.events.emit(id, message), headers);
  return listen(client.events, id);
}

for (const version of ["1.0", "1.1", "1.2"]) {
  test(`${version} acknowledges, and gets the rest again`, patience, async (t) => {
    const client = await connect(t, { stompVersions: new Versions([version]) });
    assert.equal(client.connectedVersion, version);
    assert.equal(client.webSocket.protocol, `v${version.replace(".", "")}.stomp`);
    const destination = newQueue();
    for (const body of ["Grüße", "世界"]) {
      client.publish({ destination, body, headers: { persistent: "true" } });
    }
    const next = subscribe(client, destination, { ack: "client" });
    const [first] = [await next(), await next()];
    assert.equal(first.body, "Grüße");
    first.ack();
    await Promise.all([once(client.events, "goodbye"), client.deactivate()]);
    const again = await subscribe(await connect(t), destination)();
    assert.deepEqual([again.body, again.headers.redelivered], ["世界", "true"]);
  });
}

test("each frame is a message, binary only if it must be", patience, async (t) => {
  const client = await connect(t);
  const destination = newQueue();
  const binary = [];
  client.webSocket.on("message", (_, isBinary) => binary.push(isBinary));
  const bodies = [...Array(500).keys()].map((i) => Buffer.from(`m${i}\0`));
  bodies.push(Buffer.concat([Buffer.from([0xff]), randomBytes(3 << 20)]));
  for (const binaryBody of bodies) {
    client.publish({ destination, binaryBody });
  }
  const next = subscribe(client, destination);
  for (const body of bodies) {
    assert.ok(body.equals((await next()).binaryBody));
  }
  assert.deepEqual(binary, [...Array(500).fill(false), true]);
});

test("a frame may be split over messages", patience, async (t) => {
  const client = await connect(t, { splitLargeFrames: true, maxWebSocketChunkSize: 100 });
  const [destination, body] = [newQueue(), "x".repeat(10_000)];
  client.publish({ destination, body });
  assert.equal((await subscribe(client, destination)()).body, body);
});

test("a reply reaches a temporary queue", patience, async (t) => {
  const [asker, server, destination] = [await connect(t), await connect(t), newQueue()];
  const reply = subscribe(asker, "/temp-queue/answers");
  asker.publish({ destination, body: "ping", headers: { "reply-to": "/temp-queue/answers" } });
  const request = await subscribe(server, destination)();
  server.publish({ destination: request.headers["reply-to"], body: "pong" });
  assert.equal((await reply()).body, "pong");
});

test("a transaction retries one message and sends another", patience, async (t) => {
  const [client, destination] = [await connect(t), newQueue()];
  const next = subscribe(client, destination, { ack: "client-individual" });
  client.publish({ destination, body: "retried" });
  const { id: transaction, commit } = client.begin();
  (await next()).nack({ transaction, requeue: "true" });
  client.publish({ destination, body: "sent", headers: { transaction } });
  commit();
  assert.deepEqual([(await next()).body, (await next()).body].sort(), ["retried", "sent"]);
});

test("beats keep an idle connection", patience, async (t) => {
  const client = await connect(t, { heartbeatIncoming: 1000, heartbeatOutgoing: 1000 });
  const next = listen(client.webSocket, "message");
  for (let i = 0; i < 4; i++) {
    assert.equal(String(await next()), "\n");
  }
  client.publish({ destination: newQueue(), headers: { receipt: "r" } });
  await new Promise((resolve) => client.watchForReceipt("r", resolve));
});

test("a bad frame gets its error, and then a clean close", patience, async (t) => {
  const client = await connect(t);
  client.webSocket.send("SEND\nno colon\n\n\0");
  const [[error], [closed]] = await Promise.all([once(client.events, "refused"), once(client.events, "closed")]);
  assert.match(error.headers.message, /has no colon/);
  assert.equal(closed.code, 1000);
});
