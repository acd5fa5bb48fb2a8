"""Prometheus's query API, through Ansible's HTTP client."""

from __future__ import annotations

import json
from http.client import HTTPException
from typing import Any, Callable, Mapping
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode, urlsplit

from ansible.module_utils.urls import ConnectionError as UrlsError
from ansible.module_utils.urls import open_url

from ._core.base.errors import DriverError

_SECONDS = 150  # Prometheus itself gives up after two minutes.


def client(url: str, use_proxy: bool) -> Callable[[Mapping[str, Any]], Any]:
    """The URL may hold a user and a password, which no message repeats."""
    parts = urlsplit(url)
    base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    # A redirect would take the password to another server.
    options = {"timeout": _SECONDS, "use_proxy": use_proxy, "follow_redirects": "none" if parts.username else "safe"}
    if parts.username:
        password = unquote(parts.password or "")
        options.update(url_username=unquote(parts.username), url_password=password, force_basic_auth=True)

    def query(parameters: Mapping[str, Any]) -> Any:
        address = f"{base}/api/v1/query?{urlencode(parameters)}"
        try:
            return json.load(open_url(address, **options))
        except HTTPError as error:
            raise DriverError(f"{base} answered {error.code}: {error.read(200).decode(errors='replace')}") from None
        except (OSError, HTTPException, UrlsError) as error:
            raise DriverError(f"{base}: {getattr(error, 'reason', error)}.") from None
        except ValueError:
            raise DriverError(f"{base} does not answer as Prometheus's API does.") from None

    return query
