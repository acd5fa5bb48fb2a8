"""The test cluster's API: the ways to it, kubeconfigs, and objects as plain dictionaries."""

import base64
import contextlib
import json
from pathlib import Path

import yaml
from kubernetes import client, config, dynamic
from kubernetes.dynamic.exceptions import NotFoundError
from lab.commands import wait_until
from lab.forward import Forward

VERSIONS = {
    "DaemonSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "PodDisruptionBudget": "policy/v1",
    "ResourceSlice": "resource.k8s.io/v1",
    **dict.fromkeys(("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"), "rbac.authorization.k8s.io/v1"),
}


class Api:
    """The kubeconfigs that it hands out use `route`. It has another for itself, so it still sees after a cut."""

    def __init__(self, lab):
        self.lab = lab
        self.route = Forward(lab["control"], 6443, "controller")
        self._keys = lab.common / "kubernetes"
        token = (self._keys / "tokens.csv").read_text().partition(",")[0]
        self.admin_kubeconfig = self._write_kubeconfig("admin", token, self.route)
        own = self._write_kubeconfig("harness", token, Forward(lab["control"], 6443, "harness"))
        self.start_api()
        connection = config.new_client_from_config(str(own))
        self.core = client.CoreV1Api(connection)
        self._dynamic = dynamic.DynamicClient(connection, cache_file=str(lab.folder / "discovery.json"))

    def kubeconfig(self, account, namespace):
        """The path of a kubeconfig for a ServiceAccount that exists."""
        request = client.AuthenticationV1TokenRequest(spec={"audiences": [], "expirationSeconds": 86400})
        token = self.core.create_namespaced_service_account_token(account, namespace, request).status.token
        return self._write_kubeconfig(f"{namespace}.{account}", token, self.route)

    def stop_api(self):
        self.lab["control"].run("systemctl stop kube-apiserver")

    def start_api(self):
        control = self.lab["control"]
        control.run("systemctl start kube-apiserver")
        ready = "curl --fail --cacert /shared/kubernetes/certificate.pem https://control:6443/readyz"
        wait_until(lambda: control.run(ready, check=False).returncode == 0, "the API server")

    def apply(self, *manifests):
        """Create or update objects. Each argument is one object, or the path of a YAML file."""
        for given in manifests:
            bodies = [given] if isinstance(given, dict) else yaml.safe_load_all(Path(given).read_text())
            for body in filter(None, bodies):
                resource = self._dynamic.resources.get(api_version=body["apiVersion"], kind=body["kind"])
                self._dynamic.server_side_apply(resource, body, field_manager="tests", force_conflicts=True)

    def get(self, kind, name, namespace=None):
        """An object, or None."""
        with contextlib.suppress(NotFoundError):
            return self._resource(kind).get(name=name, namespace=namespace).to_dict()
        return None

    def list(self, kind, namespace=None, **selectors):
        return self._resource(kind).get(namespace=namespace, **selectors).to_dict()["items"]

    def patch(self, kind, name, change, namespace=None):
        """Merge a change into an object. A value of None removes its key."""
        merge = "application/merge-patch+json"
        self._resource(kind).patch(body=change, name=name, namespace=namespace, content_type=merge)

    def delete(self, kind, name, namespace=None, **options):
        """Ask for an object to go, without waiting. `options` are the API's, such as gracePeriodSeconds."""
        with contextlib.suppress(NotFoundError):
            self._resource(kind).delete(name=name, namespace=namespace, body=options)

    def _resource(self, kind):
        return self._dynamic.resources.get(api_version=VERSIONS.get(kind, "v1"), kind=kind)

    def _write_kubeconfig(self, user, token, route):
        authority = base64.b64encode((self._keys / "certificate.pem").read_bytes()).decode()
        server = {"server": f"https://127.0.0.1:{route.port}", "certificate-authority-data": authority}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        path = self.lab.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(settings))
        return path
