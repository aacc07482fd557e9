"""`reidplus watch`."""

import json
import sys
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Detector, Device, ImageSize, OneTracker, PlacesFile
from .signals import Unfailing, stop_requests

LEAST_FPS = 0.5
MOST_FPS = 1000


def watch(
    cameras: Annotated[
        list[str],
        typer.Argument(
            help="NAME=SOURCE, where that is a URL, a webcam's number or a file; or a YAML of NAME: SOURCE."
        ),
    ],
    model: Detector = "yolo11n.pt",
    tracker: OneTracker = "botsort_reidplus.yaml",
    cls: Annotated[list[str] | None, typer.Option("--class", help="A class to track. [default: all]")] = None,
    gallery: Annotated[str | None, typer.Option(help="A gallery, or memory, for names and shared ids.")] = None,
    places: PlacesFile = None,
    webhook: Annotated[str | None, typer.Option(envvar="REIDPLUS_WEBHOOK", help="A URL to post each event to.")] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve the live view, /health and /metrics. 0 is any port."),
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in. [default: 127.0.0.1]")
    ] = None,
    mqtt: Annotated[
        str | None, typer.Option(envvar="REIDPLUS_MQTT", help="A broker, as mqtt://user:password@host or mqtts://...")
    ] = None,
    mqtt_ca: Annotated[
        Path | None, typer.Option(envvar="REIDPLUS_MQTT_CA", help="The PEM certificate to trust the broker by.")
    ] = None,
    mqtt_name: Annotated[
        str | None,
        typer.Option(envvar="REIDPLUS_MQTT_NAME", help="This process's name in topics. [default: its first camera's]"),
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds of silence that end a connection.")] = 5,
    fps: Annotated[
        float | None, typer.Option(help="The most frames a second to detect of each camera. [default: as needed]")
    ] = None,
    imgsz: ImageSize = None,
    device: Device = None,
) -> None:
    """Track live cameras, and print each event as a line of JSON. A camera that fails is connected again.

    Example: reidplus watch door=rtsp://192.168.1.20/stream yard=0 --class person
    """
    if fps is not None and not LEAST_FPS <= fps <= MOST_FPS:
        raise ValueError(f"--fps is {fps:g}, but must be from {LEAST_FPS} to {MOST_FPS}. Leave it out for no cap.")
    if host is not None and port is None:
        raise ValueError("--host is for the live view, which needs a port. Add one, such as --port 8090.")
    if (mqtt_ca or mqtt_name) and not mqtt:
        raise ValueError("--mqtt-ca and --mqtt-name need --mqtt, with the broker's URL.")
    with ExitStack() as stack:
        stopped = stack.enter_context(stop_requests())  # before the imports, which take seconds
        events = Unfailing(sys.stdout)
        stack.enter_context(redirect_stdout(sys.stderr))  # a profile, or whatever a library prints

        from ..common.places import check_cameras, places_of, read_places
        from ..common.settings import read_settings
        from ..plugin.specs import read_tracker_spec
        from ..service.metered import MeteredDetector, MeteredTracker
        from ..service.systemd import SystemdWatchdog
        from ..watching.cameras import read_cameras
        from ..watching.loop import Loop
        from ..watching.mqtt.address import read_address
        from ..watching.mqtt.publisher import Publisher
        from ..watching.observers import Observer
        from ..watching.outbox import Outbox
        from ..watching.webhook import Webhook

        sources = read_cameras(cameras)
        given = {key: value for key, value in {"gallery": gallery, "device": device}.items() if value is not None}
        keys = read_tracker_spec(tracker, given | {"frame_rate": "live", "camera": None})
        if port is not None:
            keys = {**keys, "profile": True}  # for /metrics
        settings = read_settings(keys)
        if settings.uses_detector_features:
            raise ValueError("'watch' can't use the detector's features. Use another 'model' in the YAML.")
        shapes = places_of(read_places(places)) if places else {}
        check_cameras(shapes, sources)
        outbox = stack.enter_context(closing(Outbox(Webhook(webhook)))) if webhook else None
        outboxes = {"webhook": outbox} if outbox else {}
        observers: list[Observer] = [SystemdWatchdog()]
        if mqtt:
            instance = mqtt_name or next(iter(sources))
            all_places = {name: shapes.get(name, []) for name in sources}
            publisher = Publisher(read_address(mqtt, mqtt_ca), instance, all_places, settings.gallery)
            observers.append(stack.enter_context(closing(publisher)))
            outboxes["mqtt"] = publisher.outbox
        detector = MeteredDetector(model, cls or [], imgsz, settings.device, settings.class_aliases)

        def tell(message: dict[str, Any]) -> None:
            if outbox is not None:
                outbox.put(message)
            events.write(f"{json.dumps(message)}\n")

        def waiting() -> dict[str, int]:
            return {receiver: own.count_waiting() for receiver, own in outboxes.items()}

        live = stack.enter_context(closing(MeteredTracker(keys, detector)))
        if port is None:
            loop = Loop(sources, shapes, settings, timeout, tell, observers)
        else:
            from ..service.server import WatchServer

            server = WatchServer(list(sources), shapes, settings, live.stage_seconds, waiting)
            loop = Loop(sources, shapes, settings, timeout, tell, [*server.observers, *observers], server.picture)
            server.metrics.counters = loop.counters
            address = stack.enter_context(server.serving("127.0.0.1" if host is None else host, port))
            typer.echo(f"The live view is at {address}", err=True)
        loop.run(detector, live, fps, lambda: stopped() or events.error is not None)
        if events.error is not None and not stopped():
            raise OSError(f"It has stopped, since standard output can't be written to ({events.error.strerror}).")
