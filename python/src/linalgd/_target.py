"""A target's addresses, and the channel to each."""

import dataclasses
import ipaddress
import re
import socket

import grpc

_HOST_PORT = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/]+)):(?P<port>\d+)")

_OPTIONS = {
    "grpc.service_config_disable_resolution": 1,  # no TXT lookup, which can hold up the first call
    "grpc.use_local_subchannel_pool": 1,
    "SingleThreadedUnaryStream": 1,  # a call of one message then starts no thread, which would take most of its time
    # A restarted replica is back in use within seconds, not gRPC's two minutes.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2000,
    "grpc.min_reconnect_backoff_ms": 5000,  # despite its name, the time that connecting may take
    # A node that vanishes mid-call is noticed, so the call moves on.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
}


def _split(address: str) -> tuple[str, int] | None:
    match = _HOST_PORT.fullmatch(address)
    if not match or match["host"] in ("unix", "unix-abstract") or int(match["port"]) > 65535:
        return None
    return match["ipv6"] or match["host"], int(match["port"])


def _is_local(address: str) -> bool:
    """Reports whether an address is sure to stay on this host."""
    host, _ = _split(address) or ("", 0)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith(("unix:", "unix-abstract:"))


@dataclasses.dataclass(frozen=True)
class Target:
    """Where a client connects, and how it proves who it is."""

    text: str
    token: str = dataclasses.field(repr=False)
    cleartext_token: bool
    tls: tuple[bytes | None, ...] | None = dataclasses.field(repr=False)  # the PEM of the authorities, key and certificate

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]*", self.token):
            raise ValueError("the token must be printable ASCII with no spaces or line ends")
        for address in self._listed():
            if address.lower().startswith(("http://", "https://")):
                raise ValueError(f"the target {address!r} is a URL: give host:port, and choose TLS with its own option")
            if not _split(address) and ("," in self.text or not re.match(r"unix(-abstract)?:.|\w+://", address)):
                raise ValueError(f"the address {address!r} of the target {self.text!r} is not host:port")
            if self.token and not (self.tls or self.cleartext_token or _is_local(address)):
                raise ValueError(f"the token would travel to {address} in clear text: use TLS, or set cleartext_token")

    def _listed(self) -> list[str]:
        return [address.strip() for address in self.text.strip().removeprefix("dns:///").split(",")]

    def resolve(self) -> list[str]:
        """Returns the replicas' addresses, spelt as Go spells them: those of a list as given, and a name's as numbers."""
        listed = self._listed()
        name = _split(listed[0])
        if len(listed) > 1 or not name:
            return list(dict.fromkeys(listed))
        hosts = {str(found[4][0]) for found in socket.getaddrinfo(*name, type=socket.SOCK_STREAM)}
        return [f"[{host}]:{name[1]}" if ":" in host else f"{host}:{name[1]}" for host in sorted(hosts)]

    def dial(self, address: str) -> grpc.Channel:
        options: dict[str, int | str] = dict(_OPTIONS)
        if address not in self._listed():
            options["grpc.default_authority"] = self._listed()[0]  # the name that a certificate must have
        if _is_local(address):
            options["grpc.enable_http_proxy"] = 0
        if self.tls:
            return grpc.secure_channel(address, grpc.ssl_channel_credentials(*self.tls), list(options.items()))
        return grpc.insecure_channel(address, list(options.items()))
