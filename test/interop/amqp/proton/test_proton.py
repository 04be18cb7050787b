"""Qpid Proton for Python against the broker at BROKER_ADDRESS."""
import os
import unittest
import uuid

from proton import Delivery, Message, int32, symbol, timestamp, ulong
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import AtMostOnce, Container, Copy, DurableSubscription, Selector
from proton.utils import BlockingConnection, LinkDetached, SendException

URL = "amqp://" + os.environ["BROKER_ADDRESS"]
WAIT = 20


class Mover(MessagingHandler, TransactionHandler):
    """Moves one message in a transaction that it aborts, and then in one that it commits."""

    def __init__(self, source, target):
        super().__init__(prefetch=0, auto_accept=False)
        self.source, self.target, self.counts = source, target, []

    def on_start(self, event):
        self.container, self.connection = event.container, event.container.connect(URL, reconnect=False)
        self.receiver = self.container.create_receiver(self.connection, self.source)
        self.sender = self.container.create_sender(self.connection, self.target)
        self.deadline = self.container.schedule(WAIT, self)
        self.container.declare_transaction(self.connection, handler=self)

    def on_transaction_declared(self, event):
        self.transaction = event.transaction
        self.receiver.flow(1)

    def on_message(self, event):
        self.counts.append(event.message.delivery_count)
        self.transaction.accept(event.delivery)
        self.transaction.send(self.sender, Message(body=f"attempt {len(self.counts)}"))
        if len(self.counts) == 1:
            self.transaction.abort()
        else:
            self.transaction.commit()

    def on_transaction_aborted(self, event):
        self.container.declare_transaction(self.connection, handler=self)

    def on_transaction_committed(self, event):
        self.deadline.cancel()
        self.connection.close()

    def on_timer_task(self, event):
        self.container.stop()


class ProtonTest(unittest.TestCase):
    def setUp(self):
        self.name = str(uuid.uuid4())
        self.connection = self.connect()

    def connect(self, container_id=None, **options):
        container = Container()
        container.container_id = container_id or container.container_id
        connection = BlockingConnection(URL, timeout=WAIT, container=container, reconnect=False, **options)
        self.addCleanup(connection.close)
        return connection

    def send(self, address, *bodies, **fields):
        sender = self.connection.create_sender(address)
        for body in bodies:
            sender.send(Message(body=body, durable=True, **fields))
        sender.close()

    def assert_holds(self, address, *bodies):
        self.send(address, "the end")
        receiver = self.connect().create_receiver(address, credit=10, options=AtMostOnce())
        self.assertEqual([receiver.receive().body for _ in range(len(bodies) + 1)], [*bodies, "the end"])

    def test_each_way_to_log_in(self):
        plain = {"user": "ann", "password": "secret", "allowed_mechs": "PLAIN", "allow_insecure_mechs": True}
        for options in plain, {"allowed_mechs": "ANONYMOUS"}, {"sasl_enabled": False}:
            self.connect(**options).create_sender(self.name).send(Message(body="in"))
        self.assert_holds(self.name, "in", "in", "in")

    def test_types_are_kept(self):
        values = {"int": int32(1), "ulong": ulong(2), "symbol": symbol("s"), "time": timestamp(3), "id": uuid.uuid4()}
        self.send(self.name, [values, bytes(500_000)], properties=values)
        got = self.connect(max_frame_size=4096).create_receiver(self.name).receive()
        self.assertEqual(got.body, [values, bytes(500_000)])
        self.assertEqual(repr(got.properties), repr(values))

    def test_selector_and_browser(self):
        self.send(self.name, "red", properties={"colour": "red"})
        self.send(self.name, "blue", properties={"colour": "blue"})
        browser = self.connect().create_receiver(self.name, credit=10, options=Copy())
        self.assertEqual([browser.receive().body for _ in range(2)], ["red", "blue"])
        receiver = self.connect().create_receiver(self.name, options=Selector("colour = 'blue'"))
        self.assertEqual(receiver.receive().body, "blue")
        self.assert_holds(self.name, "red")

    def test_refusals(self):
        with self.assertRaisesRegex(LinkDetached, "amqp:invalid-field"):
            self.connection.create_receiver(self.name, options=Selector("= ="))
        with self.assertRaises(SendException) as refusal:
            self.connection.create_sender(None).send(Message(address="temp-queue://gone"))
        self.assertEqual(refusal.exception.state, Delivery.REJECTED)

    def test_durable_subscription(self):
        topic, first = "topic://" + self.name, self.connect(self.name)
        first.create_receiver(topic, name="audit", options=DurableSubscription())
        first.close()
        self.send(topic, "while away")
        receiver = self.connect(self.name).create_receiver(topic, name="audit", options=DurableSubscription())
        self.assertEqual(receiver.receive().body, "while away")

    def test_reply_to_a_dynamic_source(self):
        replies, server = self.connection.create_receiver(None, dynamic=True), self.connect()
        self.send(self.name, "ping", reply_to=replies.link.remote_source.address)
        request = server.create_receiver(self.name).receive()
        server.create_sender(None).send(Message(address=request.reply_to, body="pong"))
        self.assertEqual(replies.receive().body, "pong")

    def test_transactions(self):
        self.send(self.name, "order")
        mover = Mover(self.name, self.name + ".out")
        Container(mover).run()
        self.assertEqual(mover.counts, [0, 1])
        self.assert_holds(mover.source)
        self.assert_holds(mover.target, "attempt 2")
