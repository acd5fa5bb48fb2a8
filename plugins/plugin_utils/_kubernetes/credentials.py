"""Where the cluster is and who we are there: the role's variables, then the environment, then ~/.kube/config."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml
from ansible.utils.display import Display

from ...module_utils._core.base.errors import DriverError
from ...module_utils._core.base.values import boolean, clean
from .library import library
from .settings import Settings

_USUAL_FILE = "~/.kube/config"
_REMEDY = (
    "Name a kubeconfig on the controller in `kubernetes_node_kubeconfig` or KUBECONFIG, or give the AWX job a "
    "Kubernetes credential."
)
_UNVERIFIED = (
    "The certificate of {server} is not verified, so our token could go to another server. Give the cluster's CA "
    "certificate in the kubeconfig or in AWX's credential. Without it AWX does not verify, even if that is ticked."
)


def configuration(settings: Settings, private_folder: str) -> Any:
    """The client writes a kubeconfig's keys to files, and a worker of Ansible ends before it can remove them."""
    config, loaders = library().client.Configuration(), library().config
    common = {"client_configuration": config, "persist_config": False, "temp_file_path": private_folder}
    file = settings.kubeconfig or _environment("K8S_AUTH_KUBECONFIG") or _environment("KUBECONFIG")
    context = settings.context or _environment("K8S_AUTH_CONTEXT")
    try:
        if _environment("K8S_AUTH_HOST") and not (settings.kubeconfig or settings.context):
            loaders.load_kube_config_from_dict(_bearer_token_config(), **common)
        elif file or context or Path(_USUAL_FILE).expanduser().exists() or not _is_in_a_pod():
            loaders.load_kube_config(file or _USUAL_FILE, context or _first_context(file), **common)
        else:
            loaders.load_incluster_config(config)
    except (loaders.ConfigException, OSError, ValueError, TypeError, AttributeError, yaml.YAMLError) as error:
        # A YAML error quotes the file, which holds secrets.
        cause = "It is not valid YAML" if isinstance(error, yaml.YAMLError) else str(error).rstrip(".")
        raise DriverError(f"Cannot use the kubeconfig {file or _USUAL_FILE}: {cause}. {_REMEDY}") from None
    if not config.verify_ssl:
        Display().warning(_UNVERIFIED.format(server=config.host))
    return config


def _first_context(files: str) -> str | None:
    """Of several files, kubectl takes the current context of the first, and the client that of the last."""
    paths = (Path(file).expanduser() for file in files.split(os.pathsep))
    contents = (yaml.safe_load(path.read_bytes()) or {} for path in paths if path.is_file())
    return next(filter(None, (content.get("current-context") for content in contents)), None)


def _bearer_token_config() -> dict[str, Any]:
    """What AWX's credential "OpenShift or Kubernetes API Bearer Token" gives, as a kubeconfig."""
    verifies = boolean(_environment("K8S_AUTH_VERIFY_SSL") or True, "K8S_AUTH_VERIFY_SSL")
    cluster: dict[str, Any] = {"server": _environment("K8S_AUTH_HOST"), "insecure-skip-tls-verify": not verifies}
    if _environment("K8S_AUTH_SSL_CA_CERT"):
        cluster["certificate-authority"] = _environment("K8S_AUTH_SSL_CA_CERT")
    return {
        "current-context": "environment",
        "contexts": [{"name": "environment", "context": {"cluster": "environment", "user": "environment"}}],
        "clusters": [{"name": "environment", "cluster": cluster}],
        "users": [{"name": "environment", "user": {"token": _environment("K8S_AUTH_API_KEY")}}],
    }


def _is_in_a_pod() -> bool:
    return bool(_environment("KUBERNETES_SERVICE_HOST"))


def _environment(name: str) -> str:
    return clean(os.environ.get(name, ""))
