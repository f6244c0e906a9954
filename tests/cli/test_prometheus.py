import subprocess
from contextlib import suppress

import httpx2

from scripts.local_kafka import free_port
from tests.programs import eventually, require_programs


def test_a_real_prometheus_scrapes_the_demo(earlybell, tmp_path):
    require_programs("prometheus")
    demo, address = earlybell.serve("demo", "--data", earlybell.data), f"127.0.0.1:{free_port()}"
    assert "alerts on the simulated campus" in demo.output.read_text()
    assert len(earlybell.rows("alerts")) > 20
    (tmp_path / "prometheus.yml").write_text(
        "scrape_configs: [{job_name: earlybell, scrape_interval: 1s, "
        f"static_configs: [{{targets: ['{demo.url.removeprefix('http://')}']}}]}}]"
    )

    def model_served():
        with suppress(httpx2.TransportError):
            reply = httpx2.get(
                f"http://{address}/api/v1/query", params={"query": "earlybell_model_info"}
            )
            return reply.is_success and reply.json()["data"]["result"]

    options = (
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        f"--web.listen-address={address}",
    )
    with subprocess.Popen(
        ["prometheus", *options], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as prometheus:
        try:
            (series,) = eventually(model_served)
        finally:
            prometheus.kill()
    assert series["metric"]["version"].startswith("starter-")
