from contextlib import ExitStack, closing

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry

from earlybell.store.intake.sources import add_source
from earlybell.web.gateway import mount_gateway
from earlybell.web.gateway.metrics import GatewayMetrics
from tests.intake.school import School


@pytest.fixture
def open_gateway(tmp_path):
    """Gives a client with a source's token. `client.school` shows what became of its events."""
    with ExitStack() as stack:

        def open_(**settings):
            # Keys are only ever fetched from a server that a test has started.
            settings = {"canvas_keys_url": "https://"} | settings
            school, app = stack.enter_context(closing(School(tmp_path, **settings))), FastAPI()
            with school.database.writing() as connection:
                token = add_source(connection, "lms", "", 0)
            client = TestClient(app, headers={"Authorization": f"Bearer {token}"})
            stack.enter_context(client)
            metrics = CollectorRegistry()
            for job in mount_gateway(app, school.workspace, GatewayMetrics(metrics)):
                stack.callback(client.portal.start_task_soon(job).cancel)
            client.school, client.token, client.metrics = school, token, metrics
            return client

        yield open_


@pytest.fixture
def gateway(open_gateway):
    return open_gateway()
