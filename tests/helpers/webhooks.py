"""A webhook's receiver."""

import json
from http.server import BaseHTTPRequestHandler


def receiver(received, statuses=()):
    """It answers with the `statuses`, and then takes everything."""
    statuses = iter(statuses)

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = next(statuses, 204)
            received.extend([body] if status == 204 else [])
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    return Receiver
