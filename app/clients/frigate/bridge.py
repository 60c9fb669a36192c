"""Keeping the inbox filled from MQTT and from Frigate's list of events, and emptying it."""

import asyncio
import logging
import ssl
import time
from collections.abc import Collection
from contextlib import aclosing, suppress
from typing import NoReturn
from urllib.parse import urlsplit

import aiomqtt
from pydantic import ValidationError

from app.clients.errors import FailedError, RefusedError, SourceError, UnavailableError, printable
from app.clients.frigate.api import Frigate, FrigateError, MissingError, next_page
from app.clients.frigate.events import Event, Message, Unreadable
from app.clients.frigate.inbox import Inbox
from app.clients.frigate.matcher import Matcher, alert_message
from app.errors import describe
from models.errors import CropError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_log = logging.getLogger(__name__)

_SWEEP_EVERY = 300  # Seconds. MQTT can lose a message without losing the connection.
_OVERLAP = 3600  # Seconds. Frigate may store an event well after its start.
_LONGEST_PAUSE = 30


class Broker:
    """Checks its settings at once, since a failed connection is tried again for ever."""

    def __init__(
        self, url: str, user: str | None, password: str | None, prefix: str, topic: str, alerts: str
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
        for name in (prefix, topic, alerts):
            if not name or not name.isprintable() or {"+", "#"} & set(name):
                raise SourceError(f"{name!r} cannot be a topic: it must be text without + or #")
        self._secure, self._user, self._password = parts.scheme == "mqtts", user, password
        self.events, self.available = f"{prefix}/events", f"{prefix}/available"
        self.matches, self.alerts = topic, alerts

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

    async def subscribe(self, mqtt: aiomqtt.Client) -> None:
        for topic in (self.events, self.available):
            (granted,) = await mqtt.subscribe(topic, qos=1)
            if granted not in (0, 1):
                raise aiomqtt.MqttError(f"it refuses a subscription to {topic}")


class _Backoff:
    """Pauses that double for as long as a fault lasts."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = 0.5

    async def wait(self, cause: str) -> None:
        _log.warning("Trying again in %g s: %s", self._seconds, printable(cause))
        await asyncio.sleep(self._seconds)
        self._seconds = min(2 * self._seconds, _LONGEST_PAUSE)


class Bridge:
    """Works on one event at a time, oldest first, so that each can match those before it."""

    def __init__(
        self,
        broker: Broker,
        frigate: Frigate,
        matcher: Matcher,
        inbox: Inbox,
        cameras: Collection[str],
    ) -> None:
        self._broker, self._frigate, self._matcher = broker, frigate, matcher
        self._inbox, self._cameras = inbox, cameras
        self._news = asyncio.Event()
        self._next_sweep = 0.0

    async def run(self) -> NoReturn:
        backoff = _Backoff()
        while True:
            try:
                async with self._broker.connect() as mqtt, asyncio.TaskGroup() as tasks:
                    await self._broker.subscribe(mqtt)
                    _log.info("Listening to %s on %s", self._broker.events, self._broker)
                    backoff.reset()
                    self._next_sweep = 0
                    tasks.create_task(self._listen(mqtt))
                    tasks.create_task(self._work(mqtt))
                    tasks.create_task(self._relay(mqtt))
            except* aiomqtt.MqttError as errors:
                await backoff.wait(f"no connection to {self._broker}: {errors.exceptions[0]}")

    async def _listen(self, mqtt: aiomqtt.Client) -> None:
        async for message in mqtt.messages:
            if message.topic.value == self._broker.events:
                self._receive(message.payload)
            elif message.payload == b"online":
                self._next_sweep = 0
            self._news.set()

    async def _relay(self, mqtt: aiomqtt.Client) -> NoReturn:
        """Publish Resight's alerts, from the last that the broker took."""
        backoff = _Backoff()
        while True:
            cause = "Resight ended its stream of alerts"
            try:
                async with aclosing(self._matcher.resight.alerts(self._inbox.last_alert())) as all:
                    async for id, alert in all:
                        if alert:
                            message = alert_message(alert).model_dump_json()
                            await mqtt.publish(self._broker.alerts, message, qos=1)
                        else:
                            _log.info("Publishing alerts to %s", self._broker.alerts)
                        self._inbox.note_alert(id)
                        backoff.reset()
            except UnavailableError as error:
                cause = str(error)
            await backoff.wait(cause)

    def _receive(self, payload: bytes) -> None:
        try:
            message = Message.model_validate_json(payload)
        except ValidationError as error:
            _log.warning("Ignoring a malformed message: %s", printable(describe(error.errors())))
            return
        if message.type != "end":  # Until then, the snapshot may still be replaced.
            return
        if message.after.label == "person" and not message.after.has_snapshot:
            _log.info("Event %s has no snapshot; are they enabled in Frigate?", message.after.id)
        self._add(message.after.event())

    def _add(self, event: Event | None) -> None:
        if event and (not self._cameras or event.camera in self._cameras):
            self._inbox.add(event)

    async def _work(self, mqtt: aiomqtt.Client) -> NoReturn:
        backoff = _Backoff()
        while True:
            self._news.clear()
            try:
                if time.monotonic() >= self._next_sweep:
                    await self._sweep()
                elif event := self._inbox.oldest_due():
                    await self._handle(event, mqtt)
                else:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(1):  # A postponed event may fall due.
                            await self._news.wait()
            except UnavailableError as error:
                await backoff.wait(str(error))
            else:
                backoff.reset()

    async def _sweep(self) -> None:
        """Add what Frigate has stored since the horizon, and move that up to what is still open."""
        after: float | None = self._inbox.horizon()
        newest = 0.0
        still_open: list[float] = []
        while after is not None:
            page = await asyncio.to_thread(self._frigate.people, after)
            for stored in page:
                newest = stored.start_time
                if isinstance(stored, Unreadable):
                    _log.warning("Ignoring a malformed event that started at %s", newest)
                elif stored.end_time is None:
                    still_open.append(stored.start_time)
                else:
                    self._add(stored.event())
            after = next_page(page, after)
        self._inbox.advance(min([newest, *still_open]) - _OVERLAP)
        self._next_sweep = time.monotonic() + _SWEEP_EVERY

    async def _handle(self, event: Event, mqtt: aiomqtt.Client) -> None:
        try:
            report = await asyncio.to_thread(self._matcher.match, event)
        except (FrigateError, CropError) as error:
            # Only while Frigate answers is this the event's fault. A refusal or a crash can be
            # mended, so those are tried for as long as Frigate keeps the event.
            await asyncio.to_thread(self._frigate.check)
            lasting = self._inbox.postpone(event)
            if not (lasting and isinstance(error, MissingError | CropError)):
                _log.info("Event %s is put off: %s", event.id, error)
                return
            _log.warning("Event %s is skipped, for want of a clean snapshot: %s", event.id, error)
        except FailedError as error:
            self._inbox.postpone(event)
            _log.warning("Event %s is put off: %s", event.id, error)
            return
        except RefusedError as error:
            _log.warning("Event %s is skipped: %s", event.id, error)
        else:
            await mqtt.publish(self._broker.matches, report.model_dump_json(), qos=1)
            _log.info("Event %s is sighting %d: %s", event.id, report.sighting, report.verdict)
        self._inbox.finish(event)
