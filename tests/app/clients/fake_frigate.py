"""Frigate's HTTP API and event messages, as the source of 0.16 to 0.18 gives them."""

import json
import time
import uuid
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from offline.datasets.drawn import draw_person
from tests.app.calls import encode
from tests.app.clients.stand_in import StandIn

WIDTH, HEIGHT = 300, 170
BOX = [101, 21, 165, 149]
LOGIN = {"user": "resight", "password": "pass wörd"}
NOT_FOUND = 404, {"success": False, "message": "Event not found"}, {}
WEB_PAGE = 200, b"<!doctype html><title>Frigate</title>", {}  # At every path outside /api.
WRONG_SCHEME = 400, b"<title>400 The plain HTTP request was sent to HTTPS port</title>", {}
CRASH = 500, b"Internal Server Error", {}  # Such as for a camera that has since been renamed.
FORBIDDEN = 403, {"detail": "Access denied to camera"}, {}


class FakeFrigate(StandIn):
    def __init__(self, version="0.18", login=False, tls=None):
        super().__init__(self._reply, tls)
        self.suffix = "png" if version == "0.16" else "webp"
        self.login, self.token, self.admin = login, None, True
        self.events, self.snapshots, self.named = {}, {}, []
        self.version = version
        self.only_reply, self.snapshot_replies = None, {}
        self._now = round(time.time())

    def see(self, person, camera, ago, view=0, **fields):
        """Store an event that started some seconds ago, and return its `end` message."""
        start = self._now - ago + 0.475377
        frame = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
        x1, y1, x2, y2 = BOX
        frame[y1:y2, x1:x2] = draw_person(person, view)
        shared = {
            "id": f"{start}-{uuid.uuid4().hex[:6]}",
            "camera": camera,
            "label": "person",
            "start_time": start,
            "end_time": start + 5,
            "has_snapshot": True,
            "has_clip": False,
            "sub_label": None,
            **fields,
        }
        box = [x1 / WIDTH, y1 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT]
        stored = {"false_positive": None, "box": None, "data": {"box": box, "type": "object"}}
        if self.version == "0.18":
            stored["data"]["snapshot_frame_time"] = start + 1
        self.snapshots[shared["id"]] = encode(frame, self.suffix, quality=60)
        self.events[shared["id"]] = shared | stored
        after = shared | {
            "false_positive": False,
            "box": [0, 0, 40, 100],
            "snapshot": {"frame_time": start + 1, "box": BOX, "score": 0.9, "path_data": []},
            "sub_label": shared["sub_label"] and [shared["sub_label"], 0.93],
            "current_zones": [],
        }
        return {"type": "end", "before": after | {"end_time": None}, "after": after}

    def _reply(self, method, target, headers, body):
        address = urlsplit(target)
        route = [method, *address.path.strip("/").split("/")]
        if self.only_reply or route[1] != "api":
            return self.only_reply or WEB_PAGE
        if route == ["POST", "api", "login"]:
            return self._log_in(json.loads(body))
        if self.login and (not self.token or headers["Authorization"] != f"Bearer {self.token}"):
            return 401, b"", {}
        match route:
            case ["GET", "api", "events"]:
                return 200, self._list(**dict(parse_qsl(address.query))), {}
            case ["GET", "api", "events", event] if event in self.events:
                return 200, self.events[event], {}
            case ["GET", "api", "events", event, file] if file == f"snapshot-clean.{self.suffix}":
                found = event in self.snapshots and (200, self.snapshots[event], {})
                return self.snapshot_replies.get(event) or found or NOT_FOUND
            case ["POST", "api", "events", event, "sub_label"] if event in self.events:
                return self._name(event, json.loads(body))
        return NOT_FOUND

    def _log_in(self, login):
        if login != LOGIN:
            return 401, {"message": "Login failed"}, {}
        self.token = uuid.uuid4().hex
        return 200, b"", {"Set-Cookie": f"frigate_token={self.token}; HttpOnly; Path=/; Secure"}

    def _list(self, labels, after, limit, sort="date_desc"):
        events = [
            event
            for event in list(self.events.values())
            if event["label"] in labels.split(",") and event["start_time"] > float(after)
        ]
        events.sort(key=lambda event: event["start_time"], reverse=sort != "date_asc")
        return events[: int(limit)]

    def _name(self, event, body):
        name, score = body["subLabel"], body.get("subLabelScore")
        if not self.admin:
            return 403, {"detail": "Role viewer not authorized. Required: admin"}, {}
        if len(name) > 100 or not (score is None or 0 < score <= 1):
            return 422, {"detail": []}, {}
        self.named.append((event, name, score))
        self.events[event]["sub_label"] = name
        return 200, {"success": True}, {}
