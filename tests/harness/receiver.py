"""An HTTP server that keeps what is posted to it: alerts, webhooks or spans."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(HTTPServer):
    """Keeps the bodies that it accepts. While `status` is an error, it only counts."""

    request_queue_size = 64
    reply = b""

    def __init__(self, parse=json.loads):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.parse = parse
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.refused, self.posts = 200, 0, []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def status_for(self, body):
        return self.status

    def bodies(self, path):
        return [body for posted_to, _, body in self.posts if posted_to == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.server.parse(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status_for(body)
        if status == 200:
            self.server.posts.append((self.path, self.headers, body))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.server.reply)

    def log_message(self, *_):
        pass
