"""Where the MQTT broker is, and which topics the bridge uses."""

import ssl
from urllib.parse import urlsplit

import aiomqtt

from app.clients.errors import SourceError

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker:
    """Checks its settings at once, since a failed connection is tried again for ever."""

    def __init__(
        self, url: str, user: str | None, password: str | None, prefix: str, topic: str
    ) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            self._host = ""
        if not self._host:
            raise SourceError("--mqtt-url must be like mqtt://broker:1883 or mqtts://broker")
        if parts.username:
            raise SourceError("give the broker's login as --mqtt-user and RESIGHT_MQTT_PASSWORD")
        for name in (prefix, topic):
            if not name or not name.isprintable() or {"+", "#"} & set(name):
                raise SourceError(f"{name!r} cannot be a topic: it must be text without + or #")
        self._secure, self._user, self._password = parts.scheme == "mqtts", user, password
        self.events, self.available = f"{prefix}/events", f"{prefix}/available"
        self.matches = topic

    def __str__(self) -> str:
        return f"the broker at {self._host}:{self._port}"

    def connect(self) -> aiomqtt.Client:
        return aiomqtt.Client(
            self._host,
            self._port,
            username=self._user,
            password=self._password,
            tls_context=ssl.create_default_context() if self._secure else None,
        )
