"""A stretch of network that can be cut: a proxy on loopback, whose sockets can drop packets."""

import ctypes
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress

HOST = "127.0.0.1"
_ATTACH_FILTER, _DETACH_FILTER = 26, 27  # Linux's socket options. They need no privilege.
_KEEP_NOTHING = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF: return 0.
_DROP_ALL = struct.pack("HP", 1, ctypes.addressof(_KEEP_NOTHING))


class Link(AbstractContextManager["Link"]):
    """`ports` maps each server's port to the one that reaches it through this link.

    A proxy that only stopped forwarding would still acknowledge data and keepalives.
    """

    def __init__(self, servers: Sequence[int]) -> None:
        self._listeners = {port: socket.create_server((HOST, 0)) for port in servers}
        self.ports: dict[int, int] = {
            port: each.getsockname()[1] for port, each in self._listeners.items()
        }
        self._ends: set[socket.socket] = set()
        self._lost: list[socket.socket] = []
        self._lock, self._is_cut = threading.Lock(), False
        for port in servers:
            threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """As when the servers stop: connections end, and new ones are refused."""
        with self._lock:
            for each in *self._listeners.values(), *self._ends, *self._lost:
                _hang_up(each)

    def cut(self) -> None:
        with self._lock:
            self._is_cut = True
            for each in *self._listeners.values(), *self._ends:
                _drop_packets(each)

    def mend(self, old_connections: bool) -> None:
        """Without `old_connections` they stay silent, as behind a firewall that has restarted."""
        with self._lock:
            self._is_cut = False
            if not old_connections:
                self._lost += self._ends
                self._ends.clear()
            for each in *self._listeners.values(), *self._ends:
                with suppress(OSError):  # It has been closed.
                    each.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0)

    def _answers(self, server: socket.socket) -> Iterator[bytes]:
        return _chunks(server)

    def _accept(self, port: int) -> None:
        with suppress(OSError):  # The link is closed.
            while True:
                client, _ = self._listeners[port].accept()
                threading.Thread(target=self._carry, args=[client, port], daemon=True).start()

    def _carry(self, client: socket.socket, port: int) -> None:
        try:
            server = socket.create_connection((HOST, port))
        except OSError:
            client.close()
            return
        with self._lock:
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._ends.add(each)
                if self._is_cut:
                    _drop_packets(each)
        threading.Thread(target=self._pass, args=[_chunks(client), server], daemon=True).start()
        self._pass(self._answers(server), client)

    def _pass(self, data: Iterator[bytes], to: socket.socket) -> None:
        with suppress(OSError):
            for each in data:
                to.sendall(each)
        with self._lock:
            self._ends.discard(to)
            _hang_up(to)


class KafkaLink(Link):
    """Brokers tell a client where to find them, so their answers are made to name this link."""

    def __init__(self, addresses: str) -> None:
        super().__init__([int(each.rpartition(":")[2]) for each in addresses.split(",")])
        self.address = ",".join(f"{HOST}:{port}" for port in self.ports.values())

    def _answers(self, server: socket.socket) -> Iterator[bytes]:
        while size := server.recv(4, socket.MSG_WAITALL):
            answer = server.recv(int.from_bytes(size), socket.MSG_WAITALL)
            for real, own in self.ports.items():
                answer = answer.replace(_as_sent(real), _as_sent(own))
            yield size + answer


def _as_sent(port: int) -> bytes:
    return HOST.encode() + port.to_bytes(4)


def _chunks(source: socket.socket) -> Iterator[bytes]:
    return iter(lambda: source.recv(1 << 16), b"")


def _drop_packets(end: socket.socket) -> None:
    end.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, _DROP_ALL)


def _hang_up(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)  # Wakes the thread that waits on it.
    end.close()
