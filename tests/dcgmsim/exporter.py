"""dcgm-exporter with a remote host engine. Like the real one, it lists the devices once, when it starts."""

import argparse
import csv
import json
import os
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from dcgmsim import releases
from dcgmsim.fields import FIELDS, PROFILING

IDS = {field[3]: number for number, field in FIELDS.items()}
WINDOWED = ("DCGM_EXP_XID_ERRORS_COUNT", "DCGM_EXP_CLOCK_EVENTS_COUNT")


def fatal(message):
    print(f'level=ERROR msg="{message}"', file=sys.stderr, flush=True)
    os._exit(1)


def ask(engine):
    host, _colon, port = engine.rpartition(":")
    try:
        with socket.create_connection((host, int(port))) as connection:
            return json.load(connection.makefile())
    except OSError as error:
        return fatal(f"Error connecting to nv-hostengine: {error}")


def read_counters(path, has_profiling):
    with open(path) as file:
        records = list(csv.reader(line for line in file if line.strip() and not line.startswith("#")))
    counters = []
    for record in records:
        if len(record) != 3:
            fatal(f"malformed CSV record {record}: expected 3 fields")
        name, kind, text = (cell.strip() for cell in record)
        if name not in IDS and name not in WINDOWED:
            fatal(f"could not find DCGM field; err: unknown ExporterCounter field '{name}'")
        if has_profiling or IDS.get(name) not in PROFILING:
            counters.append((name, kind, text))
    return counters


def scrape(release, counters, devices, entities):
    now = {(entity["kind"], entity["id"]): entity["readings"] for entity in entities}
    lines = []
    for name, kind, text in counters:
        lines += [f"# HELP {name} {text}", f"# TYPE {name} {kind}"]
        for device in releases.subjects(release, name, devices):
            readings = now.get((device["kind"], device["id"]), device["readings"])
            value = 0 if name in WINDOWED else readings.get(str(IDS[name]))
            if value is not None:
                labels = releases.labels(release, device, socket.gethostname())
                lines.append(f"{releases.series(name, labels)} {value}")
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(prog="dcgm-exporter")
    parser.add_argument("-f", default="/etc/dcgm-exporter/default-counters.csv")
    parser.add_argument("-a", default=":9400")
    parser.add_argument("-c", type=int)
    parser.add_argument("-r", required=True, help="the stand-in cannot embed an engine")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *__: os._exit(0))  # A container's first process has no default.
    start = ask(options.r)
    counters, devices = read_counters(options.f, start["profiling"]), start["entities"]
    release = releases.RELEASES[0 if start["version"].startswith("3.") else -1]

    class Metrics(BaseHTTPRequestHandler):
        def do_GET(self):
            body = scrape(release, counters, devices, ask(options.r)["entities"]).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            if start["exporter_dies_with"]:
                fatal(start["exporter_dies_with"])

        def log_message(self, *_arguments):
            pass

    address, _colon, port = options.a.rpartition(":")
    HTTPServer((address, int(port)), Metrics).serve_forever()


if __name__ == "__main__":
    main()
