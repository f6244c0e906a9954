"""What deploy/ says, as the programs that read it see it."""

import json
import os
import re
import shlex
import shutil
import subprocess

import yaml

from tests.programs import ROOT, require_programs

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/earlybell"
EXAMPLE = "--values", DEPLOY / "helm/example-values.yaml"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
IMAGE_VARIABLES = dict(
    pair.split("=", 1)
    for pair in shlex.split(re.search("^ENV (.*)", DOCKERFILE, re.MULTILINE)[1])
    if not pair.startswith("PATH=")
)
HEALTHCHECK = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
RULE_FILE = (DEPLOY / "prometheus/rules.yml").read_text()
RULES = [rule for group in yaml.safe_load(RULE_FILE)["groups"] for rule in group["rules"]]
DASHBOARDS = {
    path.name: json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").iterdir()
}


def run(program, *arguments, status=0, **variables):
    require_programs(program)
    done = subprocess.run(
        [program, *map(str, arguments)],
        env={"PATH": os.environ["PATH"], "HOME": os.environ.get("HOME", "")} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def compose(folder, status=0, **variables):
    """The services, or the error. It reads a copy, which has none of a developer's own .env."""
    copy = shutil.copy(DEPLOY / "compose.yaml", folder)
    said = run("docker-compose", "-f", copy, "config", "--format=json", status=status, **variables)
    return said if status else json.loads(said)["services"]


def chart(*options):
    """The example's resources, by kind and name."""
    rendered = yaml.safe_load_all(run("helm", "template", "earlybell", CHART, *EXAMPLE, *options))
    return {(each["kind"], each["metadata"]["name"]): each for each in rendered if each}


def pod(resources, role):
    return resources["Deployment", f"earlybell-{role}"]["spec"]["template"]["spec"]
