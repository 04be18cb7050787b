"""Sends an order and receives it again, over STOMP."""

import queue
import sys

import stomp
from stomp.utils import Frame


class Inbox:
    """A listener that hands the broker's frames to the main thread."""

    def __init__(self) -> None:
        self.frames: queue.Queue[Frame] = queue.Queue()
        self.on_message = self.on_receipt = self.on_error = self.frames.put

    def take(self) -> Frame:
        frame = self.frames.get(timeout=30)
        if frame.cmd == "ERROR":
            raise RuntimeError(frame.headers["message"])
        return frame


def main(address: str = "127.0.0.1:61616") -> None:
    host, port = address.rsplit(":", 1)
    inbox = Inbox()
    # With a content-length, JMS consumers would get bytes and not text.
    connection = stomp.Connection12([(host, int(port))], auto_content_length=False)
    connection.set_listener("inbox", inbox)
    connection.connect(wait=True)

    order = '{"id": 1}'
    connection.send("/queue/orders", order, region="eu", persistent="true", receipt="sent")
    inbox.take()  # The receipt: the message is on disk.
    print("sent", order)

    connection.subscribe("/queue/orders", id="1", ack="client-individual")
    message = inbox.take()
    print("received", message.body, "for", message.headers["region"])
    # Acknowledge last: if the program dies before this, the message is delivered again.
    connection.ack(message.headers["ack"])
    connection.disconnect(receipt="done")


if __name__ == "__main__":
    main(*sys.argv[1:])
