"""As much of AWX's REST API as `awx import` uses. It keeps what it is sent, and judges none of it."""

import json
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from awxkit.api.pages.api import EXPORTABLE_RESOURCES

ROOT = "/api/v2/"

# The writable fields of AWX 24.6.1 that templates commonly use. awxkit drops any other without a word.
_PROMPTS = "name description inventory limit extra_vars survey_enabled allow_simultaneous ask_limit_on_launch"
FIELDS = {
    "job_templates": f"""{_PROMPTS} ask_inventory_on_launch ask_variables_on_launch project playbook job_type forks
        become_enabled diff_mode job_slice_count timeout verbosity execution_environment""",
    "workflow_job_templates": f"{_PROMPTS} ask_inventory_on_launch ask_variables_on_launch organization",
    "workflow_job_template_nodes": "identifier workflow_job_template unified_job_template extra_data",
    "teams": "name description organization",
    "schedules": "name description rrule enabled unified_job_template extra_data",
}
REFERENCES = {
    "organization": "organizations",
    "project": "projects",
    "inventory": "inventories",
    "credential_type": "credential_types",
    "workflow_job_template": "workflow_job_templates",
    "unified_job_template": "job_templates",
}
CHILDREN = {"workflow_nodes": "workflow_job_template_nodes", "schedules": "schedules"}
ROLES = {
    "job_templates": ("Admin", "Execute", "Read"),
    "workflow_job_templates": ("Admin", "Execute", "Read", "Approve"),
}
SUBRESOURCES = {
    "job_templates": ("survey_spec", "credentials", "schedules", "object_roles"),
    "workflow_job_templates": ("survey_spec", "workflow_nodes", "object_roles"),
    "teams": ("roles",),
    "workflow_job_template_nodes": ("create_approval_template", "success_nodes", "failure_nodes", "always_nodes"),
}


class Api(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects = {}
        self.posted = {}

    def all(self, kind):
        return [item for item in self.objects.values() if item["url"].startswith(f"{ROOT}{kind}/")]

    def save(self, kind, fields, number=None):
        is_new, number = not number, number or len(self.objects) + 1
        url = f"{ROOT}{kind}/{number}/"
        if kind == "job_templates" and fields.get("project"):
            fields = {**fields, "organization": self.objects[fields["project"]]["organization"]}
        related = {name: f"{ROOT}{of}/{fields[name]}/" for name, of in REFERENCES.items() if fields.get(name)}
        related.update({name: f"{url}{name}/" for name in SUBRESOURCES.get(kind, ())})
        singular = "inventory" if kind == "inventories" else kind[:-1]
        self.objects[number] = {**fields, "id": number, "type": singular, "url": url, "related": related}
        if is_new and kind in ROLES:
            roles = [self.save("roles", {"name": name, "resource": fields["name"]}) for name in ROLES[kind]]
            self.posted[number, "object_roles"] = roles
        return self.objects[number]

    def attached(self, number, name):
        return [self.objects[body["id"]] for body in self.posted.get((number, name), [])]

    def answer(self, method, address, body):
        path, query = urlsplit(address).path, parse_qsl(urlsplit(address).query)
        if path == "/api/":
            return HTTPStatus.OK, {"available_versions": {"v2": ROOT}}
        if path == ROOT:
            lists = {name: f"{ROOT}{name}/" for name in (*EXPORTABLE_RESOURCES, "system_job_templates")}
            return HTTPStatus.OK, {**lists, "inventory": f"{ROOT}inventories/"}
        kind, digits, name = re.fullmatch(rf"{ROOT}(\w+)/(?:(\d+)/)?(?:(\w+)/)?", path).groups()
        number = int(digits or 0)
        if name in CHILDREN:
            kind, number, name = CHILDREN[name], 0, None

        if method == "OPTIONS":
            fields = {key: {"type": "id" if key in REFERENCES else "field"} for key in FIELDS.get(kind, "").split()}
            return HTTPStatus.OK, {"actions": {"POST": fields}}
        if method == "GET" and number and not name:
            return HTTPStatus.OK, self.objects[number]
        if method == "GET":
            items = self.attached(number, name) if name else self.all(kind)
            found = [item for item in items if all(item.get(key) == value for key, value in query)]
            return HTTPStatus.OK, {"count": len(found), "next": None, "previous": None, "results": found}
        if name:
            self.posted.setdefault((number, name), []).append(body)
            return (HTTPStatus.NO_CONTENT, None) if "id" in body else (HTTPStatus.OK, {})
        return HTTPStatus.OK if number else HTTPStatus.CREATED, self.save(kind, body, number)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.command, self.path, json.loads(sent or "{}"))
        self.send_response(status)
        self.send_header("Allow", "GET, POST, PUT, OPTIONS")
        self.end_headers()
        if answer is not None:
            self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = do_OPTIONS = _serve
