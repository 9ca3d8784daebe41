"""Requests to one namespace of a Kubernetes API server, with a message for each refusal."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes import client, config

from farreach.core.errors import InputError
from farreach.deploy.jobs.cluster import REQUEST_SECONDS, Unreachable

Object = dict[str, Any]

_CONNECT_SECONDS = REQUEST_SECONDS / 4  # the client connects four times
_SILENCE_SECONDS = 120  # a quiet stream and a dead connection look the same


class Missing(InputError):
    """The server knows the kind, and has no such object."""


class Forbidden(InputError):
    """The account lacks the right."""


def _connect(context: str | None) -> Any:
    """As `kubectl` does: by the kubeconfig or, in a pod that has none, by its service account."""
    given, usual = os.environ.get("KUBECONFIG"), Path("~/.kube/config").expanduser()
    if "KUBERNETES_SERVICE_HOST" in os.environ and not (given or context or usual.exists()):
        settings = client.Configuration()
        try:
            config.load_incluster_config(settings)
        except (config.ConfigException, OSError) as error:
            raise InputError(
                f"Cannot use this pod's service account: {str(error).rstrip('.')}. Run the pod as "
                "farreach-submitter, with its token mounted, or set KUBECONFIG."
            ) from None
        return client.ApiClient(settings)
    try:
        return config.new_client_from_config(given or str(usual), context)
    except (config.ConfigException, yaml.YAMLError, OSError) as error:
        # YAML's own message quotes the line, which may hold a token.
        reason = "It is not valid YAML" if isinstance(error, yaml.YAMLError) else error
        raise InputError(
            f"Cannot use your kubeconfig: {str(reason).rstrip('.')}. "
            "Check KUBECONFIG and --context with `kubectl config get-contexts`."
        ) from None


class Api:
    def __init__(self, namespace: str, context: str | None) -> None:
        logging.getLogger("urllib3").setLevel(logging.ERROR)  # it reports each retry
        self._client = _connect(context)
        self._host, self.namespace = self._client.configuration.host, namespace
        self.core, self.custom = (
            client.CoreV1Api(self._client),
            client.CustomObjectsApi(self._client),
        )

    def call(self, method: Callable[..., Any], **arguments: Any) -> Object:
        return self._answer(method, namespace=self.namespace, **arguments)

    def ray_jobs(self, method: Callable[..., Any], **arguments: Any) -> Object:
        return self.call(method, group="ray.io", version="v1", plural="rayjobs", **arguments)

    def version_of(self, group: str) -> str | None:
        """The one that the server prefers, if it has that group of resources."""
        groups = self._answer(client.ApisApi(self._client).get_api_versions)["groups"]
        return next(
            (at["preferredVersion"]["version"] for at in groups if at["name"] == group), None
        )

    def stream(self, method: Callable[..., Any], **arguments: Any) -> Iterator[bytes]:
        with self._explained():
            yield from method(
                namespace=self.namespace,
                _preload_content=False,
                _request_timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS),
                **arguments,
            ).stream()

    def _answer(self, method: Callable[..., Any], **arguments: Any) -> Object:
        limits = _CONNECT_SECONDS, REQUEST_SECONDS
        with self._explained():
            response = method(_preload_content=False, _request_timeout=limits, **arguments)
            return dict(json.loads(response.data))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except client.ApiException as error:
            raise self._refusal(error) from None
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(getattr(error, "reason", error)) from None

    def _unreachable(self, reason: object) -> InputError:
        cause = str(reason).rpartition(": ")[2].strip("()\"'")
        return Unreachable(
            f"Cannot reach the Kubernetes API server at {self._host}: {cause}. "
            "Check your network and `kubectl config current-context`."
        )

    def _refusal(self, error: Any) -> InputError:
        if not error.status:  # how the client reports a failed TLS handshake
            return self._unreachable(error.reason)
        try:
            answer = json.loads(error.body)
        except (TypeError, ValueError):
            answer = {}
        said, details = answer.get("message", error.reason), answer.get("details", {})
        if error.status == 401:
            return InputError(
                f"{self._host} refused your credentials: the token has expired or is wrong. "
                "Log in again, or make a new one with `kubectl create token`."
            )
        if error.status == 403:
            return Forbidden(
                f"Kubernetes forbids this: {said}. Check --namespace, or ask to be bound to "
                "the role farreach-submitter of k8s/base."
            )
        if error.status == 404 and not details.get("name"):
            return InputError(
                f"{self._host} has no RayJob resource (the CRD rayjobs.ray.io). "
                "Install the KubeRay operator, 1.7 or later."
            )
        if error.status == 404 and details.get("kind") == "namespaces":
            return InputError(
                f"Kubernetes says: {said}. Apply k8s/overlays/cpu, or set --namespace."
            )
        if error.status == 404:
            return Missing(said)
        advice = " Check any --patch." if error.status in (400, 422) else ""
        kind = Unreachable if error.status == 429 or error.status >= 500 else InputError
        return kind(f"Kubernetes refused the request ({error.status}): {said}.{advice}")
