"""A real broker on loopback that wants a login, and a client that plays Frigate and its user."""

import json
import os
import shutil
import subprocess
import threading
from getpass import getuser

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.app.clients.processes import Daemon, eventually, free_port

USER, PASSWORD = "house", "secret"


class Mosquitto(Daemon):
    """It keeps the user's session through a restart, so that no report can slip past."""

    def __init__(self, folder):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not program:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("mosquitto is not installed: apt-get install mosquitto")
        self._port = free_port()
        self.url, self.reports = f"mqtt://127.0.0.1:{self._port}", []
        add_user = ["mosquitto_passwd", "-c", "-b", folder / "users", USER, PASSWORD]
        subprocess.run(add_user, check=True)
        (folder / "broker.conf").write_text(
            f"listener {self._port} 127.0.0.1\nuser {getuser()}\npassword_file {folder}/users\n"
            f"persistence true\npersistence_location {folder}/\n"
        )
        command = [program, "-c", folder / "broker.conf"]
        super().__init__(command, folder / "broker.log", lambda broker: broker.said(" running"))

    def start(self):
        super().start()
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, "user", clean_session=False)
        self._client.username_pw_set(USER, PASSWORD)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = lambda *call: self.reports.append(json.loads(call[2].payload))
        self._client.connect("127.0.0.1", self._port)
        self._client.subscribe("resight/+", qos=1)
        self._client.loop_start()
        assert subscribed.wait(60)

    def stop(self):
        self._client.disconnect()
        self._client.loop_stop()
        self._process.terminate()
        self._process.wait()

    def send(self, message, topic="frigate/events"):
        payload = message if isinstance(message, bytes) else json.dumps(message)
        self._client.publish(topic, payload, qos=1).wait_for_publish(60)

    def report_on(self, message):
        event = message["after"]["id"]
        found = eventually(lambda: [each for each in self.reports if each["event"] == event], event)
        return found[0]
