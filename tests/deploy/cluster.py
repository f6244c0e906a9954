"""The Compose stack and the chart as plain processes: their own commands, on other addresses."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx2
import yaml

from scripts.local_kafka import Broker, free_port
from scripts.local_postgres import Postgres, program
from tests.deploy.files import DEPLOY, HEALTHCHECK, IMAGE_VARIABLES, RULE_FILE, chart, compose, pod
from tests.programs import Earlybell, eventually, require_programs

SITE_URL = "http://earlybell.school.example"
_KAFKAS_PLACES = "LISTENERS", "VOTERS", "DIRS"


def get(url, **query):
    """None while nothing listens."""
    with suppress(httpx2.ConnectError):
        return httpx2.get(url, params=query, timeout=60)


class _InImage(Earlybell):
    def _how(self, arguments):
        how = super()._how(arguments)
        return how | {"env": self.variables | how["env"]}


class Process:
    """One of earlybell's, in a folder of its own."""

    def __init__(self, stack, folder, arguments, variables):
        self.command = stack.enter_context(_InImage(folder, cold=True))
        self.command.variables = IMAGE_VARIABLES | variables
        self.command.settings |= {"host": "127.0.0.1", "port": (port := free_port())}
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}"
        self.running = self.command.start(*arguments)

    def probe(self, path):
        """The status, and the checks that fail."""
        assert self.running.poll() is None, self.log()
        answer = get(self.url + path)
        return answer and (answer.status_code, *answer.json()["problems"])

    def passes_the_images_check(self):
        port = {"EARLYBELL_PORT": str(self.command.settings["port"])}
        done = subprocess.run([sys.executable, *HEALTHCHECK[1:]], env=port, capture_output=True)
        return done.returncode == 0

    def log(self):
        return self.running.output.read_text()


class Cluster(ExitStack):
    """Each role runs twice: first as Compose would run it, then as the chart would."""

    def start(self, folder, secrets, gateway_settings):
        require_programs(
            "java", "mvn", program("postgres"), "prometheus", "prometheus-alertmanager"
        )
        self._folder, self.postgres = folder, self.enter_context(Postgres())
        (folder / "earlybell.env").write_text("".join(f"{k}='{v}'\n" for k, v in secrets.items()))
        self._services = compose(
            folder,
            POSTGRES_PASSWORD=self.postgres.password,
            GRAFANA_PASSWORD="unused",
            TORCH_INDEX="unused",
            TIMEZONE="Europe/London",
            SITE_URL=SITE_URL,
        )
        kafka = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): value
            for name, value in self._services["kafka"]["environment"].items()
            if not name.endswith(_KAFKAS_PLACES)
        }
        self.broker = self.enter_context(Broker(folder / "kafka", extra=kafka))
        self.database = self.postgres.new_database()
        resources = chart(
            f"--set=settings.kafka={self.broker.address},settings.site_url={SITE_URL}"
        )
        self.roles = {}
        for role in "worker", "gateway", "site":
            service, (container,) = self._services[role], pod(resources, role)["containers"]
            from_compose = {
                name: value.replace("kafka:9092", self.broker.address).replace(
                    "postgres:5432/earlybell", self.database.rpartition("@")[2]
                )
                for name, value in service["environment"].items()
            }
            from_chart = secrets | {"EARLYBELL_DATABASE": self.database}
            from_chart |= {each["name"]: each["value"] for each in container["env"]}
            own = gateway_settings if role == "gateway" else {}
            self.roles[role] = [
                Process(self, folder / f"{role}-compose", service["command"], from_compose | own),
                Process(self, folder / f"{role}-chart", container["args"], from_chart | own),
            ]
        self.processes = [process for both in self.roles.values() for process in both]
        self.liveness, self.readiness = (
            container[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")
        )
        self._start_monitoring()
        self.wait_until_ready(self.processes)

    def wait_until_ready(self, processes):
        eventually(lambda: all(each.probe(self.readiness) == (200,) for each in processes), 240)

    def query(self, expression):
        """The values of its series, but for NaN."""
        answer = get(f"{self.prometheus}/api/v1/query", query=expression)
        assert answer.is_success, answer.text
        values = (series["value"][1] for series in answer.json()["data"]["result"])
        return [float(value) for value in values if value != "NaN"]

    def _start_monitoring(self):
        for name in "prometheus", "alertmanager":
            shutil.copytree(DEPLOY / name, self._folder / "etc" / name)
        self.alertmanager = self._run("alertmanager", "prometheus-alertmanager")
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        (alerting,), (job,) = config["alerting"]["alertmanagers"], config["scrape_configs"]
        alerting["static_configs"] = [{"targets": [self.alertmanager.removeprefix("http://")]}]
        (found,) = job.pop("dns_sd_configs")
        targets = [each.address for name in found["names"] for each in self.roles[name]]
        job["static_configs"] = [{"targets": targets}]
        rules = yaml.safe_load(RULE_FILE)
        for group in rules["groups"]:
            for rule in group["rules"]:
                rule.pop("for", None)  # promtool's tests cover the waiting.
        for name, content in ("prometheus.yml", config), ("rules.yml", rules):
            (self._folder / "etc/prometheus" / name).write_text(json.dumps(content))
        self.prometheus = self._run("prometheus", "prometheus")

    def _run(self, service, program):
        address = f"127.0.0.1:{free_port()}"
        options = [
            option.replace("=/", f"={self._folder}/")
            for option in self._services[service]["command"]
        ]
        log = self.enter_context((self._folder / f"{service}.log").open("w"))
        command = [program, *options, f"--web.listen-address={address}"]
        self.callback(self.enter_context(subprocess.Popen(command, stderr=log)).kill)
        eventually(lambda: (answer := get(f"http://{address}/-/ready")) and answer.is_success)
        return f"http://{address}"
