"""The reference pages keep up with the code."""

import json
import re

import jsonschema

from earlybell.events import encoder, json_schema
from earlybell.settings import Settings
from earlybell.store.engine.database import Database
from earlybell.streams.runtime.metrics import Metrics
from earlybell.web.gateway.metrics import GatewayMetrics
from earlybell.web.gauges import StoreGauges
from earlybell.web.health import Health
from tests.programs import ROOT
from tests.simulated import simulated_campus

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]}


def test_the_published_schema_is_the_codes_and_fits_real_events():
    schema = json.loads((ROOT / "docs/event.schema.json").read_text())
    assert schema == json.loads(json.dumps(json_schema())), "run `make schema`"
    validator = jsonschema.Draft202012Validator(schema)
    days = simulated_campus(courses=1, enrolments=20, failing=0.6).events()
    for event in {type(event): event for day in days for event in day}.values():
        validator.validate(written := json.loads(encoder.encode(event)))
        assert not validator.is_valid(written | {"id": ""})


def test_every_setting_and_metric_is_documented(tmp_path):
    text = "".join(PAGES.values())
    registry, gauges = Metrics().registry, StoreGauges(Database(tmp_path), [])
    GatewayMetrics(registry)
    gauges.read()
    families = *registry.collect(), *gauges.collect(), *Health("site", (), 60).collect()
    metrics = [family.name for family in families if family.name.startswith("earlybell")]
    assert [
        name
        for name in [*Settings.model_fields, *metrics]
        if not re.search(f"`{name}(_total)?`", text)
    ] == []


def test_every_link_between_pages_leads_somewhere():
    links = [
        (path, link)
        for path, text in PAGES.items()
        for link in re.findall(r"\]\((?!http)([^)#]+)", text)
    ]
    assert (
        links
        and [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []
    )
