"""A client of Codex's shared daemon: WebSocket text frames over a Unix socket."""

import itertools
import json
import socket
import struct

TEXT, CONTINUATION, PING, PONG, LAST = 1, 0, 9, 10, 128
UPGRADE = (
    "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


class Daemon:
    """`requests` has what the daemon has asked of this client, which never replies."""

    def __init__(self, home):
        self.socket, self.ids, self.requests = socket.socket(socket.AF_UNIX), itertools.count(1), []
        self.socket.settimeout(20)
        self.socket.connect(str((home / "app-server-control/app-server-control.sock").resolve()))
        self.socket.sendall(UPGRADE.encode())
        self.stream = self.socket.makefile("rb")
        while self.stream.readline().strip():
            pass
        self.call("initialize", clientInfo={"name": "test", "version": "0"}, capabilities={"experimentalApi": True})
        self.send(TEXT, b'{"method": "initialized"}')

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def call(self, method, **params):
        number = next(self.ids)
        self.send(TEXT, json.dumps({"id": number, "method": method, "params": params}).encode())
        while True:
            message = self.receive()
            if "method" not in message and message["id"] == number:
                return message.get("result")
            if "id" in message:
                self.requests.append(message)

    def send(self, opcode, payload):
        size = len(payload)
        length = bytes([128 | size]) if size < 126 else struct.pack(">BH", 254, size)
        self.socket.sendall(bytes([LAST | opcode]) + length + bytes(4) + payload)  # a zero mask changes nothing

    def receive(self):
        text = b""
        while True:
            first, size = self.stream.read(2)
            if size >= 126:
                size = int.from_bytes(self.stream.read(2 if size == 126 else 8), "big")
            payload = self.stream.read(size)
            if first & 15 == PING:
                self.send(PONG, payload)
            elif first & 15 in (TEXT, CONTINUATION):
                text += payload
                if first & LAST:
                    return json.loads(text)
