"""The few calls that go to the cluster. extensions/kubernetes/rbac.yml grants exactly these."""

from __future__ import annotations

import json
from http import HTTPStatus
from typing import Any, Callable, Iterator, Mapping

from ...module_utils._core.base.errors import DriverError
from ...module_utils._core.base.waiting import attempts
from .credentials import configuration
from .library import library
from .node import Node
from .pod import Pod
from .settings import Settings

_TIMEOUTS = (10, 60)  # To connect, and for an answer.
_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha3")
_RETRY_SECONDS = 2
_PAGE = 1000


class ApiError(DriverError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_outage(self) -> bool:
        return not self.status or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def is_transient(self) -> bool:
        """A disruption budget, or a server that is too busy."""
        return self.status == HTTPStatus.TOO_MANY_REQUESTS


class Api:
    """Gives the objects as the server sends them, which is far quicker than the client's own classes."""

    def __init__(self, settings: Settings, private_folder: str, retries_outages: bool = False) -> None:
        """With `retries_outages`, for a node that is held, a call outlasts a restart of the control plane."""
        config = configuration(settings, private_folder)
        self.server = config.host
        self._retry_timeout = settings.timeout if retries_outages else 0
        self._client = library().client
        self._connection = self._client.ApiClient(config)
        self._core = self._client.CoreV1Api(self._connection)

    def node(self, name: str) -> Node | None:
        found = self._call(f"get the node {name}", self._core.read_node, name, absent=(HTTPStatus.NOT_FOUND,))
        return Node(found) if found else None

    def nodes(self, label: str | None = None) -> list[Node]:
        return list(map(Node, self._items("list nodes", self._core.list_node, label_selector=label)))

    def pods(self, fields: str) -> Iterator[Pod]:
        return map(Pod, self._items("list pods", self._core.list_pod_for_all_namespaces, field_selector=fields))

    def pods_on(self, node: str) -> list[Pod]:
        """Those that have not finished."""
        return list(self.pods(f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"))

    def dra_drivers(self, node: str) -> set[str]:
        listing = self._client.CustomObjectsApi(self._connection).list_cluster_custom_object
        for version in _DRA_VERSIONS:
            path = ("resource.k8s.io", version, "resourceslices")
            fields = f"spec.nodeName={node}"
            if found := self._call("list resourceslices", listing, *path, field_selector=fields, absent=(404,)):
                return {one["spec"]["driver"] for one in found["items"]}
        return set()

    def custom_objects(self, group: str, version: str, plural: str) -> list[Mapping[str, Any]]:
        """Of all namespaces. None of them, if the cluster does not have that kind."""
        listing = self._client.CustomObjectsApi(self._connection).list_cluster_custom_object
        return list(self._items(f"list {plural}.{group}", listing, group, version, plural, absent=(404,)))

    def patch(self, node: Node, changes: Mapping[str, Any], dry_run: bool = False) -> bool:
        """False if the node is no longer as it was read."""
        body = {**changes, "metadata": {**changes.get("metadata", {}), "resourceVersion": node.version}}
        options = {"field_manager": Node.MANAGER, "dry_run": "All" if dry_run else None}
        what = f"patch the node {node.name}"
        return bool(self._call(what, self._core.patch_node, node.name, body, absent=(HTTPStatus.CONFLICT,), **options))

    def evict(self, pod: Pod, dry_run: bool = False) -> None:
        """Raises with TOO_MANY_REQUESTS while a disruption budget forbids it. A new pod of the same name is spared."""
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, **({"dryRun": ["All"]} if dry_run else {})},
        }
        gone = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)
        call = self._core.create_namespaced_pod_eviction
        self._call(f"evict {pod}", call, pod.name, pod.namespace, body, absent=gone)

    def _items(self, *request: Any, **options: Any) -> Iterator[Any]:
        """A page at a time, since all pods of a large cluster would fill the memory."""
        following = None
        while True:
            page = self._call(*request, **options, limit=_PAGE, _continue=following)
            yield from page["items"] if page else ()
            following = page and page["metadata"].get("continue")
            if not following:
                return

    def _call(self, *request: Any, **options: Any) -> Any:
        """Every request can be made twice: a patch names the node's version, and an eviction the pod's UID."""
        for _attempt in attempts(self._retry_timeout, _RETRY_SECONDS):
            try:
                return self._call_once(*request, **options)
            except ApiError as error:
                if not error.is_outage:
                    raise
                outage = error
        raise outage

    def _call_once(
        self, what: str, call: Callable[..., Any], *path: Any, absent: tuple[int, ...] = (), **options: Any
    ) -> Any:
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return json.loads(call(*path, **given, _preload_content=False, _request_timeout=_TIMEOUTS).data)
        except self._client.ApiException as error:
            if error.status in absent:
                return None
            raise self._error(what, error.status, _message(error)) from None
        except (library("urllib3").exceptions.HTTPError, ValueError) as error:
            raise self._error(what, 0, str(getattr(error, "reason", error))) from None

    def _error(self, what: str, status: int, cause: str) -> ApiError:
        remedies: dict[int, str] = {
            0: "Check the address and the certificates, and that the controller can reach the cluster.",
            HTTPStatus.UNAUTHORIZED: "The token or certificate is wrong, or has expired.",
            HTTPStatus.FORBIDDEN: "Grant it, as extensions/kubernetes/rbac.yml of the collection does.",
        }
        text = f"Cannot {what} at {self.server}: {cause.rstrip('.')}. {remedies.get(status, '')}"
        return ApiError(text.strip(), status)


def _message(error: Any) -> str:
    """A refusal has its words in the body, unless a proxy has answered."""
    try:
        answer = json.loads(error.body)
        causes = (cause["message"] for cause in answer.get("details", {}).get("causes", ()))
        return " ".join([answer["message"], *causes])
    except (TypeError, ValueError, LookupError, AttributeError):
        return " ".join(str(error.reason).split())
