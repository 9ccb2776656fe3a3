"""Posting a message to an Airflow `http` connection, with the request that Airflow's HttpHook would make."""

from http import HTTPStatus
from typing import Any

from drift_lib.connections.endpoint import Endpoint
from drift_lib.delivery import calls, text
from drift_lib.warehouse.outbox import Message


def post(endpoint: Endpoint, message: Message) -> bool:
    """Tells whether the message arrived. An error that it raises may quote the address."""
    import requests

    # The fields of Apprise's `json://`, so that a receiver can serve both.
    payload: dict[str, Any] = {
        "version": "1.0",
        "title": message.title,
        "message": message.body,
        "attachments": [],
        "type": text.notify_type(message),
        **text.webhook_fields(message),
    }
    options: dict[str, Any] = {"timeout": calls.PATIENCE, **endpoint.options}
    with requests.Session() as session:
        session.trust_env = bool(options.pop("trust_env", True))
        session.max_redirects = int(options.pop("max_redirects", session.max_redirects))
        session.auth = (endpoint.login, endpoint.password) if endpoint.login else None
        response = session.post(endpoint.url, json=payload, headers=endpoint.headers, **options)
    response.raise_for_status()
    # Most redirects turn a POST into a GET without the message, which a login page then answers with 200.
    return response.status_code < HTTPStatus.MULTIPLE_CHOICES and response.request.method == "POST"
