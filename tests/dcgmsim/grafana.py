"""Grafana, as far as the role meets it: its settings, its admin's password and the files that provision it."""

import base64
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PASSWORD = Path("/var/lib/grafana/password")
PROVISIONING = Path("/etc/grafana/provisioning")


def provisioned(kind):
    """The role writes these files as JSON, which is YAML too."""
    return [json.loads(path.read_text()) for path in sorted((PROVISIONING / kind).glob("*.yml"))]


def dashboards():
    folders = [provider["options"]["path"] for file in provisioned("dashboards") for provider in file["providers"]]
    return [json.loads(path.read_text()) for folder in folders for path in Path(folder).glob("*.json")]


def serve():
    if not PASSWORD.exists():  # The setting counts at the first start only.
        PASSWORD.write_text(Path(os.environ["GF_SECURITY_ADMIN_PASSWORD__FILE"]).read_text().rstrip("\n"))
    sources = [source for file in provisioned("datasources") for source in file["datasources"]]
    pages = {
        "/api/user": {"login": "admin"},
        "/api/datasources": [{**source, "url": os.path.expandvars(source["url"])} for source in sources],
    }

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(b"admin:" + PASSWORD.read_bytes()).decode()
            boards = {f"/api/dashboards/uid/{board['uid']}": {"dashboard": board} for board in dashboards()}
            if self.path == "/api/health":
                status, page = 200, {"database": "ok"}
            elif self.headers["Authorization"] != f"Basic {login}":
                status, page = 401, {"message": "Invalid username or password"}
            else:
                page = {**pages, **boards}.get(self.path)
                status = 404 if page is None else 200
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(page).encode())

    address = os.environ.get("GF_SERVER_HTTP_ADDR", ""), int(os.environ.get("GF_SERVER_HTTP_PORT", "3000"))
    HTTPServer(address, Api).serve_forever()


if __name__ == "__main__":
    if sys.argv[1:] == ["cli", "admin", "reset-admin-password", "--password-from-stdin"]:
        PASSWORD.write_text(sys.stdin.readline().rstrip("\n"))
        print("Admin password changed successfully")
    elif sys.argv[1:]:
        sys.exit(f"grafana: unknown arguments {sys.argv[1:]}")
    else:
        serve()
