"""Sends or receives the notes of matrix_test.go with Proton or stomp.py: doors.py amqp|stomp HOST:PORT send|receive."""

import queue
import sys
import time
from base64 import b64decode, b64encode
from urllib.parse import parse_qsl, urlencode
from xml.sax.saxutils import escape

import proton
import proton.utils
import stomp

PATIENCE = 30
JAVA_OBJECT = "application/x-java-serialized-object"
TYPES = {
    "byte": proton.byte,
    "short": proton.short,
    "int": proton.int32,
    "long": int,
    "float": proton.float32,
    "double": float,
    "char": proton.char,
    "string": str,
}


def values(note, prefix):
    return {key.removeprefix(prefix): value.split(":", 1) for key, value in note.items() if key.startswith(prefix)}


def parse(kind, text):
    return {**TYPES, "boolean": "true".__eq__, "bytes": b64decode, "null": lambda _: None}[kind](text)


def spell(value):
    if value is None:
        return "null:"
    if isinstance(value, bool):
        return f"boolean:{str(value).lower()}"
    if isinstance(value, bytes | memoryview):
        return f"bytes:{b64encode(value).decode()}"
    kind = next(name for name, maker in TYPES.items() if type(value) is maker)
    base = next(base for base in (int, float, str) if isinstance(value, base))
    return f"{kind}:{base(value)}"


class Amqp:
    def __init__(self, address):
        self.conn = proton.utils.BlockingConnection(address, timeout=PATIENCE)
        self.close = self.conn.close

    def send(self, note):
        entries = {name: parse(*typed) for name, typed in values(note, "entry.").items()}
        message = proton.Message(
            durable=True,
            priority=int(note["priority"]),
            ttl=int(note["ttl"]) / 1000,
            correlation_id=note["correlation-id"],
            subject=note["type"],
            reply_to=note["reply-to"],
            group_id=note["group"],
            properties={name: parse(*typed) for name, typed in values(note, "property.").items()},
        )
        match note["kind"]:
            case "text":
                message.body = note["body"]
            case "bytes" | "object":
                message.body, message.inferred = b64decode(note["body"]), True
            case "map":
                message.body = entries
            case "stream":
                message.body = [entries[str(i)] for i in range(len(entries))]
        if note["kind"] == "object":
            message.content_type = JAVA_OBJECT
        self.conn.create_sender(note["queue"]).send(message)

    def receive(self, name):
        receiver = self.conn.create_receiver(name)
        message = receiver.receive()
        receiver.accept()
        note = {
            "queue": name,
            "persistent": str(message.durable).lower(),
            "priority": message.priority,
            "expires": round(1000 * (message.expiry_time or time.time() + message.ttl)),
            "correlation-id": message.correlation_id,
            "type": message.subject,
            "reply-to": message.reply_to,
            "group": message.group_id,
        } | {f"property.{key}": spell(value) for key, value in message.properties.items()}
        match body := message.body:
            case None:
                return note | {"kind": "none"}
            case str():
                return note | {"kind": "text", "body": body}
            case dict():
                return note | {"kind": "map"} | {f"entry.{key}": spell(value) for key, value in body.items()}
            case list():
                return note | {"kind": "stream"} | {f"entry.{i}": spell(value) for i, value in enumerate(body)}
        return note | {"kind": "object" if message.content_type == JAVA_OBJECT else "bytes", "body": b64encode(body)}


class Stomp:
    SHARED = ("correlation-id", "type", "priority", "persistent")

    def __init__(self, address):
        host, port = address.rsplit(":", 1)
        self.frames = queue.Queue()
        self.on_message = self.on_receipt = self.on_error = self.frames.put
        self.conn = stomp.Connection12([(host, int(port))], auto_decode=False, auto_content_length=False)
        self.conn.set_listener("", self)
        self.conn.connect(wait=True)
        self.close = self.conn.disconnect

    def expect(self, command):
        frame = self.frames.get(timeout=PATIENCE)
        assert frame.cmd == command, frame
        return frame

    def send(self, note):
        headers = {key: note[key] for key in self.SHARED} | {
            "reply-to": note["reply-to"].replace("topic://", "/topic/"),
            "JMSXGroupID": note["group"],
            "expires": int(time.time() * 1000) + int(note["ttl"]),
        }
        headers |= {name: text for name, (_, text) in values(note, "property.").items()}
        if note["kind"] == "map":
            headers["transformation"], body = "jms-map-xml", "<map>"
            for name, (kind, text) in values(note, "entry.").items():
                tag = "byte-array" if kind == "bytes" else kind
                body += f"<entry><string>{name}</string><{tag}>{escape(text)}</{tag}></entry>"
            body += "</map>"
        elif note["kind"] == "bytes":
            body = b64decode(note["body"])
            headers["content-length"] = len(body)
        elif b"\0" in (body := note["body"].encode()):
            headers |= {"content-length": len(body), "amq-msg-type": "text"}
        self.conn.send("/queue/" + note["queue"], body, headers=headers, receipt="sent")
        self.expect("RECEIPT")

    def receive(self, name):
        self.conn.subscribe("/queue/" + name, id=name)
        frame = self.expect("MESSAGE")
        headers = dict(frame.headers)
        for own in ("message-id", "subscription", "timestamp"):
            del headers[own]
        note = {key: headers.pop(key) for key in (*self.SHARED, "expires", "content-type") if key in headers} | {
            "queue": headers.pop("destination").removeprefix("/queue/"),
            "reply-to": headers.pop("reply-to").replace("/topic/", "topic://"),
            "group": headers.pop("JMSXGroupID"),
        }
        note["kind"] = headers.pop("amq-msg-type", "bytes" if headers.pop("content-length", None) else "text")
        note["body"] = b64encode(frame.body) if note["kind"] == "bytes" else frame.body
        return note | {f"property.{key}": f"string:{value}" for key, value in headers.items()}


def main(protocol, address, verb):
    door = {"amqp": Amqp, "stomp": Stomp}[protocol](address)
    for line in sys.stdin:
        note = dict(parse_qsl(line.strip(), keep_blank_values=True))
        if verb == "send":
            door.send(note)
        else:
            print(urlencode(door.receive(note["queue"])))
    door.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
