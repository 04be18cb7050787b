// Sends an order and receives it again, over AMQP 1.0.
import { once } from "node:events";
import rhea from "rhea";

const { hostname, port } = new URL(`amqp://${process.argv[2] ?? "127.0.0.1:61616"}`);
const connection = rhea.connect({ host: hostname, port: Number(port), reconnect: false });

/**
 * Waits for an event, for up to 30 seconds.
 * @param {import("node:events").EventEmitter} link
 * @param {string} event
 * @returns {Promise<import("rhea").EventContext>}
 */
async function next(link, event) {
  const [context] = await once(link, event, { signal: AbortSignal.timeout(30_000) });
  return context;
}

const order = '{"id": 1}';
const sender = connection.open_sender("orders");
await next(sender, "sendable");
sender.send({ body: order, durable: true, application_properties: { region: "eu" } });
await next(sender, "accepted"); // The message is on disk.
console.log("sent", order);

const receiver = connection.open_receiver({ source: "orders", autoaccept: false, credit_window: 0 });
receiver.add_credit(1);
const { message, delivery } = await next(receiver, "message");
console.log("received", message?.body, "for", message?.application_properties?.region);
// Accept last: if the program dies before this, the message is delivered again.
delivery?.accept();
connection.close();
