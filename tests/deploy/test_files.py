"""deploy/, checked by the programs that read it."""

import re

import kubernetes_validate
import pytest
import yaml

from earlybell.settings import Settings
from tests.deploy.files import (
    CHART,
    DASHBOARDS,
    DEPLOY,
    DOCKERFILE,
    EXAMPLE,
    RULE_FILE,
    RULES,
    chart,
    compose,
    pod,
    run,
)
from tests.programs import ROOT

REQUIRED = {
    "POSTGRES_PASSWORD": "one",
    "GRAFANA_PASSWORD": "another",
    "TIMEZONE": "UTC",
    "TORCH_INDEX": "unused",
}
ROLES = "worker", "gateway", "site"


def test_each_rule_is_shown_to_fire_and_has_a_runbook_entry():
    tests = DEPLOY / "prometheus/rules.test.yml"
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", tests)
    names = [rule["alert"] for rule in RULES]
    assert set(re.findall(r"labels: '{alertname=\"(\w+)", tests.read_text())) == set(names)
    assert (
        re.findall(r"^## (\w+)$", (ROOT / "docs/reference/runbook.md").read_text(), re.MULTILINE)
        == names
    )
    for rule in RULES:
        assert (
            rule["annotations"]["runbook"] == f"docs/reference/runbook.md#{rule['alert'].lower()}"
        )


@pytest.mark.parametrize("missing", REQUIRED)
def test_compose_has_no_default_for(missing, tmp_path):
    assert missing in compose(tmp_path, status=1, **REQUIRED | {missing: ""})


def test_compose_listens_on_loopback_and_mounts_files_that_exist(tmp_path):
    services = compose(tmp_path, **REQUIRED).values()
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {"127.0.0.1"}
    mounts = [mount for each in services for mount in each.get("volumes", ())]
    bound = [mount["source"] for mount in mounts if mount["type"] == "bind"]
    assert bound and all((DEPLOY / path.removeprefix(f"{tmp_path}/")).is_dir() for path in bound)


def test_the_chart_fits_the_schemas_of_kubernetes():
    run("helm", "lint", "--strict", CHART, *EXAMPLE)
    resources = chart(
        "--set=filesSecret=certificates",
        '--set-json=roles.gateway.volumes=[{"name": "drop", "emptyDir": {}}]',
        '--set-json=roles.gateway.volumeMounts=[{"name": "drop", "mountPath": "/drop"}]',
    )
    for resource in resources.values():
        if not resource["apiVersion"].startswith("monitoring.coreos.com"):
            kubernetes_validate.validate(resource, "1.37", strict=True)
    assert resources["PrometheusRule", "earlybell"]["spec"] == yaml.safe_load(RULE_FILE)
    dashboards = resources["ConfigMap", "earlybell-dashboards"]["data"]
    assert {name: yaml.safe_load(text) for name, text in dashboards.items()} == {
        f"earlybell-{name}": dashboard for name, dashboard in DASHBOARDS.items()
    }
    for role in ROLES:
        spec = pod(resources, role)
        assert spec["enableServiceLinks"] is False
        assert f"\nUSER {spec['securityContext']['runAsUser']}:" in DOCKERFILE


def test_a_large_number_and_one_roles_setting_reach_the_pod_as_written(tmp_path):
    (values := tmp_path / "values.yaml").write_text(
        "roles: {gateway: {settings: {gateway_rate: 2000000, drop_full_rosters: false}}}"
    )
    resources = chart("--values", values)
    gateway, site = (
        {each["name"]: each["value"] for each in pod(resources, role)["containers"][0]["env"]}
        for role in ("gateway", "site")
    )
    own = {"EARLYBELL_GATEWAY_RATE": "2000000", "EARLYBELL_DROP_FULL_ROSTERS": "false"}
    assert gateway == site | own != site


def test_the_ingress_takes_the_largest_body_that_a_process_does():
    def body_size(*options):
        annotations = chart(*options)["Ingress", "earlybell"]["metadata"]["annotations"]
        return annotations["nginx.ingress.kubernetes.io/proxy-body-size"]

    usual = {name: field.default for name, field in Settings.model_fields.items()}
    assert body_size() == f"{usual['upload_mb'] + 1}m"
    assert body_size("--set=settings.upload_mb=1") == f"{usual['gateway_body_mb'] + 1:.0f}m"
    assert body_size("--set=roles.site.settings.upload_mb=300") == "301m"


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("settings.database=postgresql://db/x", "database is a secret"),
        ("roles.site.settings.smtp_password=x", "smtp_password is a secret"),
        ("settings.smtp_oauth_refresh_token=x", "smtp_oauth_refresh_token is a secret"),
        ("settings.timezone=", "set settings.timezone"),
        ("trustedProxies=", "set trustedProxies"),
        ("roles.worker.replica=3", "replica"),
    ],
)
def test_the_chart_refuses(value, why):
    assert why in run("helm", "template", CHART, *EXAMPLE, "--set", value, status=1)
