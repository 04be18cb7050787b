"""stomp.py against the broker at $BROKER (host:port)."""

import json
import os
import queue
import unittest
import uuid

import stomp

HOST, PORT = os.environ["BROKER"].rsplit(":", 1)
PATIENCE = 30
ACK_HEADERS = {
    stomp.Connection10: ["message-id"],
    stomp.Connection11: ["message-id", "subscription"],
    stomp.Connection12: ["ack"],
}


class Client:
    """A connection whose callbacks are read back from queues."""

    def __init__(self, kind, headers, options):
        self.messages, self.replies, self.beats = queue.Queue(), queue.Queue(), queue.Queue()
        self.on_message = self.messages.put
        self.on_receipt = self.on_error = self.replies.put
        self.on_heartbeat = lambda: self.beats.put(None)
        self.conn = kind([(HOST, int(PORT))], **options)
        self.conn.set_listener("test", self)
        self.conn.connect("guest", "guest", wait=True, headers=headers)

    def message(self):
        return self.messages.get(timeout=PATIENCE)

    def reply(self):
        return self.replies.get(timeout=PATIENCE)

    def names(self, message):
        return [message.headers[name] for name in ACK_HEADERS[type(self.conn)]]

    def close(self):
        if self.conn.is_connected():
            self.conn.disconnect(receipt="bye")
            self.conn.transport.disconnect_socket()


class StompPyTest(unittest.TestCase):
    def setUp(self):
        self.name = uuid.uuid4().hex
        self.queue = "/queue/" + self.name

    def connect(self, kind=stomp.Connection11, headers=None, **options):
        client = Client(kind, headers or {}, options)
        self.addCleanup(client.close)
        return client

    def test_unacknowledged_messages_come_back_in_every_version(self):
        for kind in ACK_HEADERS:
            with self.subTest(kind.__name__):
                first, name = self.connect(kind), self.queue + kind.__name__
                for body in "één", "twee":
                    first.conn.send(name, body, persistent="true", at="12:30")
                first.conn.subscribe(name, id="1", ack="client")
                taken, left = first.message(), first.message()
                self.assertEqual((taken.body, taken.headers["at"]), ("één", "12:30"))
                first.conn.ack(*first.names(taken))
                first.conn.unsubscribe(id="1")
                second = self.connect(kind)
                second.conn.subscribe(name, id="1")
                again = second.message()
                self.assertEqual((again.body, again.headers["redelivered"]), ("twee", "true"))
                self.assertEqual(again.headers["message-id"], left.headers["message-id"])

    def test_bytes_are_unchanged(self):
        client, body = self.connect(auto_decode=False), bytes(range(256)) * 4096
        client.conn.subscribe(self.queue, id="1")
        client.conn.send(self.queue, body)
        self.assertEqual(client.message().body, body)

    def test_nack_retries_or_dead_letters(self):
        client = self.connect(stomp.Connection12)
        client.conn.send(self.queue, "bad", persistent="true", tag=self.name)
        client.conn.subscribe(self.queue, id="1", ack="client-individual")
        client.conn.nack(*client.names(client.message()), requeue="true")
        client.conn.nack(*client.names(client.message()))
        client.conn.subscribe("/queue/ActiveMQ.DLQ", id="2", selector=f"tag = '{self.name}'")
        self.assertEqual(client.message().headers["original-destination"], self.queue)

    def test_only_committed_sends_arrive(self):
        client = self.connect()
        client.conn.subscribe(self.queue, id="1")
        for body, end in ("aborted", client.conn.abort), ("committed", client.conn.commit):
            transaction = client.conn.begin()
            client.conn.send(self.queue, body, transaction=transaction)
            end(transaction)
        self.assertEqual(client.message().body, "committed")

    def test_durable_subscription_collects(self):
        topic, durable = "/topic/" + self.name, {"activemq.subscriptionName": "audit"}
        client = self.connect(headers={"client-id": self.name})
        client.conn.subscribe(topic, id="1", headers=durable)
        client.conn.unsubscribe(id="1")
        client.conn.send(topic, "while away", persistent="true")
        client.conn.subscribe(topic, id="2", headers=durable)
        self.assertEqual(client.message().body, "while away")

    def test_a_map_arrives_as_a_json_object(self):
        client = self.connect(auto_content_length=False)
        client.conn.subscribe(self.queue, id="1")
        entries = '{"map":{"entry":[{"string":["city","Kraków"]},{"string":"n","int":5}]}}'
        client.conn.send(self.queue, entries, transformation="jms-map-json")
        self.assertEqual(json.loads(client.message().body), {"city": "Kraków", "n": 5})

    def test_beats_keep_an_idle_connection(self):
        client = self.connect(heartbeats=(1000, 1000))
        for _ in range(4):
            client.beats.get(timeout=PATIENCE)
        client.conn.send(self.queue, "still here", receipt="r")
        self.assertEqual(client.reply().cmd, "RECEIPT")

    def test_a_refusal_names_its_cause(self):
        client = self.connect()
        client.conn.subscribe(self.queue, id="1", selector="a = = 1")
        self.assertIn("invalid selector", client.reply().headers["message"])


if __name__ == "__main__":
    unittest.main()
