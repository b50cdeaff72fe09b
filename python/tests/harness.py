"""Daemons and proxies for tests. Each listens on a free port of loopback."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Nothing in the caller's environment may choose a server or configure one.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("LINALG", "OTEL_"))}


def run(*command: object, **options: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **{"env": ENVIRONMENT, **options})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"no {what} within a minute"
        time.sleep(0.005)


class Daemon:
    def __init__(self, binaries: Path, *flags: object, listen: str = "127.0.0.1:0") -> None:
        command = [binaries / "linalgd", "--listen", listen, "--metrics-listen", "127.0.0.1:0", *flags]
        self.process = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, env=ENVIRONMENT)
        addresses, log = {}, []
        while not {"serving", "serving metrics"} <= addresses.keys():
            log.append(self.process.stderr.readline())
            assert log[-1].startswith(b"{"), log
            entry = json.loads(log[-1])
            addresses[entry["msg"]] = entry.get("address")
        self.address, self._metrics = addresses["serving"], addresses["serving metrics"]
        self._drain = threading.Thread(target=self.process.stderr.read)
        self._drain.start()
        eventually("readiness", lambda: self.get("/readyz")[0] == 200)

    def get(self, path: str) -> tuple[int, str]:
        with contextlib.closing(http.client.HTTPConnection(self._metrics, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name: str, label: str = "") -> float:
        """Returns the sum of a family's series that have some text among their labels."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((name + " ", name + "{")) and label in line)

    def calls(self) -> float:
        return self.metric("grpc_server_started_total", "linalg.v1.Linalg")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._drain.join()
        self.process.stderr.close()


class Proxy:
    """Passes connections on to a daemon, and acts in the middle of what clients send.

    `actions` maps a count of bytes to a function. Once so many have been sent in all, it is called with the sending
    client's socket, and that connection waits for it.
    """

    def __init__(self, daemon: Daemon, actions: dict[int, Callable[[socket.socket], object]]) -> None:
        host, port = daemon.address.split(":")
        self._daemon, self._lock = (host, int(port)), threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address, self.sent, self.actions = f"127.0.0.1:{self._listener.getsockname()[1]}", 0, actions
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError), self._listener:
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection(self._daemon) as server:
            replies = threading.Thread(target=self._copy, args=(server, client, False), daemon=True)
            replies.start()
            self._copy(client, server, True)
            replies.join()

    def _copy(self, source: socket.socket, sink: socket.socket, counted: bool) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                sink.sendall(data)
                with self._lock:
                    self.sent += len(data) * counted
                    # A long read is part of an upload, and not of a health check.
                    due = [self.actions.pop(n) for n in list(self.actions) if counted and n <= self.sent and len(data) > 4096]
                for action in due:
                    action(source)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
