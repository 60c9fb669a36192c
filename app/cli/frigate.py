"""`resight frigate`."""

import logging
import os
from contextlib import closing
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client_options import DEFAULT_URL, UrlOption, connect
from app.clients.errors import SourceError

_MOST_HOURS = 24 * 3650


def _option(variable: str, help: str, *names: str, **rules: Any) -> Any:
    return typer.Option(*names, envvar=f"RESIGHT_{variable}", help=help, **rules)


def frigate(
    frigate_url: Annotated[str, _option("FRIGATE_URL", "Such as http://frigate:5000.")],
    mqtt_url: Annotated[str, _option("MQTT_URL", "Such as mqtt://broker:1883, or mqtts://.")],
    url: UrlOption = DEFAULT_URL,
    frigate_user: Annotated[
        str | None, _option("FRIGATE_USER", "Its password goes in RESIGHT_FRIGATE_PASSWORD.")
    ] = None,
    frigate_certificate: Annotated[
        Path | None,
        _option("FRIGATE_CERTIFICATE", "Trust only this PEM file.", exists=True, dir_okay=False),
    ] = None,
    mqtt_user: Annotated[
        str | None, _option("MQTT_USER", "Its password goes in RESIGHT_MQTT_PASSWORD.")
    ] = None,
    prefix: Annotated[str, _option("FRIGATE_PREFIX", "Frigate's topic_prefix.")] = "frigate",
    topic: Annotated[str, _option("FRIGATE_TOPIC", "Where matches go.")] = "resight/matches",
    alert_topic: Annotated[
        str, _option("FRIGATE_ALERT_TOPIC", "Where alerts go.")
    ] = "resight/alerts",
    cameras: Annotated[
        list[str] | None, _option("FRIGATE_CAMERAS", "Follow only these. Repeats.")
    ] = None,
    limit: Annotated[int, _option("FRIGATE_LIMIT", "Matches for an event.", min=1, max=100)] = 5,
    within: Annotated[
        float | None,
        _option("FRIGATE_WITHIN", "Hours to search back.", min=0.001, max=_MOST_HOURS),
    ] = None,
    backfill: Annotated[
        float,
        _option("FRIGATE_BACKFILL", "Past hours to enrol at first start.", min=0, max=_MOST_HOURS),
    ] = 24,
    read_names: Annotated[
        bool, _option("FRIGATE_READ_NAMES", "Enrol a sub_label as the person.", "--read-names")
    ] = False,
    write_names: Annotated[
        bool, _option("FRIGATE_WRITE_NAMES", "Set sub_label on a named match.", "--write-names")
    ] = False,
    state: Annotated[
        Path, _option("FRIGATE_STATE", "The file that remembers progress.", dir_okay=False)
    ] = Path("resight-data/frigate.db"),
) -> None:
    """Enrol Frigate's person events, and publish the earlier ones that resemble each."""
    if not find_spec("aiomqtt"):
        raise SourceError('this command needs the "frigate" extra: pip install ".[frigate]"')
    import asyncio

    from app.clients.frigate.api import Frigate
    from app.clients.frigate.bridge import Bridge, Broker
    from app.clients.frigate.inbox import Inbox
    from app.clients.frigate.matcher import Matcher

    broker = Broker(
        mqtt_url, mqtt_user, os.environ.get("RESIGHT_MQTT_PASSWORD"), prefix, topic, alert_topic
    )
    password = os.environ.get("RESIGHT_FRIGATE_PASSWORD", "")
    window = timedelta(hours=within) if within else None
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app.clients").setLevel(logging.INFO)

    async def run() -> None:
        # Closed from inside the loop, which would otherwise wait for a request's retries to end.
        with (
            connect(url) as client,
            closing(Frigate(frigate_url, frigate_user, password, frigate_certificate)) as api,
            closing(Inbox(state, timedelta(hours=backfill))) as inbox,
        ):
            matcher = Matcher(api, client, limit, window, read_names, write_names)
            await Bridge(broker, api, matcher, inbox, cameras or []).run()

    # The MQTT client needs a selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(run())
