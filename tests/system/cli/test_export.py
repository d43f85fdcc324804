import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from dataclasses import replace

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gputui.contracts.prometheus import HELP, PREFIX, FleetCollector
from gputui.demo.lab import demo_names
from gputui.demo.session import DemoSession
from gputui.model.gpu import Gpu
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Disk, Machine, Sample
from tests.rig import mps, parts
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import ROOT, gputui, only_complaint, wait_for
from tests.system.cli.background import said, started

RULES = ROOT / "examples/alerts.yml"
NOW = 1_000_000.0


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as page:
        return page.read().decode()


def promtool(*arguments, text=None):
    command = [parts.prometheus() / "promtool", *arguments]
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(text, name, **labels):
    named = (sample for sample in samples(text) if sample.name == PREFIX + name)
    return [sample.value for sample in named if labels.items() <= sample.labels.items()]


def page_of(*states):
    session = DemoSession(demo_names(), clock=lambda: NOW)
    for name, host in session.fleet.hosts.items():
        session.fleet.states[name] = HostState(
            name, HostStatus.UP, sample=host.source.sample_at(NOW)
        )
    session.fleet.states |= {state.name: state for state in states}
    return generate_latest(FleetCollector(session.fleet, session.doctor)).decode()


def odd(gpu, **changes):
    sample = Sample(NOW, gpus=(gpu,), gpus_read_at=NOW)
    return HostState("odd", HostStatus.UP, sample=replace(sample, **changes))


def test_promtool_accepts_every_metric_and_a_servers_text_stays_text():
    name = 'L40"} 1\nevil{a="\\\udcff\x1b' + "x" * 500
    gpu = Gpu(0, name=name, sm_activity_pct=12.5, uncorrected_errors=0)
    page = page_of(odd(gpu, machine=Machine(disks=(Disk("/a", 1, 2),) * 2)))
    assert promtool("check", "metrics", text=page) == ""
    assert {sample.name for sample in samples(page)} == {PREFIX + name for name in HELP}
    (label,) = (s.labels["name"] for s in samples(page) if "evil" in s.labels.get("name", ""))
    assert (label.rstrip("x"), len(label) < 220) == ('L40"} 1\\nevil{a="\\\\xff\\x1b', True)
    assert values(page, "disk_free_bytes", host="odd") == [1]


def test_the_manual_lists_every_metric_and_the_rules_use_no_other():
    manual = (ROOT / "docs/reference/metrics.md").read_text()
    assert [name for name in HELP if f"`{name}`" not in manual] == []
    assert set(re.findall(PREFIX + r"(\w+)", RULES.read_text())) <= set(HELP)


def test_a_gpu_that_takes_no_job_has_its_reason_and_its_free_slices():
    page = page_of()
    assert values(page, "gpu_blocked", host="lab9", reason="full") == [1, 1]
    assert values(page, "gpu_blocked", host="lab9", gpu="3") == []
    assert values(page, "gpu_free_slices", host="a100") == [1]


def test_what_is_unknown_or_old_is_absent():
    def names(state):
        return {
            s.name[len(PREFIX) :] for s in samples(page_of(state)) if "odd" in s.labels.values()
        }

    cards = {"driver_info", "gpu_info", "gpu_up", "gpu_free", "gpu_usable", "gpu_blocked"}
    assert names(odd(Gpu(0))) == {"host_up", "driver_up", *cards}
    assert names(odd(Gpu(0), gpus_read_at=NOW - 5)) == {"host_up", "driver_up"}
    assert names(HostState("odd")) == set()
    for gone in (
        odd(Gpu(0), taken_at=NOW - 5),
        replace(odd(Gpu(0)), status=HostStatus.UNREACHABLE),
    ):
        assert (names(gone), values(page_of(gone), "host_up", host="odd")) == ({"host_up"}, [0])


def test_each_example_rule_fires_when_it_should():
    assert "6 rules found" in promtool("check", "rules", RULES)
    assert "SUCCESS" in promtool("test", "rules", ROOT / "tests/system/cli/alerts_test.yml")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = only_complaint(gputui("export", "local", "--listen", port))
    assert f"Cannot listen on 127.0.0.1:{port}: Address already in use" in line


def test_a_real_mps_daemon_and_the_job_that_waits_for_it_are_counted(lab):
    server = lab.add(mps=True)
    mps.start_shared(server)
    mps.start_waiting_job(server, "me")
    with started("export", "lab9", "-F", lab.config, "--listen", "0") as exporter:
        url = said(exporter, "Serving").split()[-1]
        page = wait_for(lambda: 1 in values(text := get(url), "mps_waiting_jobs") and text)
    assert (values(page, "mps_daemons"), values(page, "mps_servers")) == ([1, 0], [1, 0])


def test_prometheus_scrapes_and_alerts_and_keeps_nothing_of_a_host_that_is_down(lab, tmp_path):
    program = parts.prometheus() / "prometheus"
    well, dying, hanging = map(lab.add, ("lab9", "dying", "hanging"))
    well.set_gpus([fake_gpu(utilization=78, used=20 * GIB, fan=None), fake_gpu()])
    with started("export", *lab.servers, "-F", lab.config, "--listen", "127.0.0.1:0") as exporter:
        target = urllib.parse.urlsplit(said(exporter, "Serving").split()[-1]).netloc
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "gputui", "static_configs": [{"targets": [target]}]}],
        }
        (tmp_path / "config.yml").write_text(json.dumps(config))
        with started(
            f"--config.file={tmp_path}/config.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            "--web.listen-address=127.0.0.1:0",
            program=[program],
        ) as prometheus:
            log = said(prometheus, "Listening on")
            address = re.search(r'"Listening on" address=(\S+)', log)[1]
            if "ready to receive" not in log:
                said(prometheus, "ready to receive")

            def query(text):
                url = f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}"
                found = json.loads(get(url))["data"]["result"]
                return {series["metric"]["host"]: float(series["value"][1]) for series in found}

            loads = {"lab9": 0.78, "dying": 0, "hanging": 0}
            wait_for(lambda: query('gputui_gpu_utilization_ratio{gpu="0"}') == loads, 60)
            wait_for(
                lambda: query("gputui_gpu_fan_speed_ratio{gpu='0'}").keys() == {*loads} - {"lab9"}
            )
            wait_for(lambda: query("sum by (host) (gputui_gpu_power_watts)").get("lab9") == 63)
            alerts = (
                'ALERTS{alertname="GpuCriticalFinding", alertstate="firing", finding="gpu-lost"}'
            )
            assert query(alerts) == {}

            dying.listener.stop()
            hanging.set_figures([fake_gpu()], hang=1)
            well.set_figures([fake_gpu(), fake_gpu(lost=15)])
            assert "gputui: dying: " in said(exporter, "dying")
            wait_for(lambda: query(alerts) == {"lab9": 1})
            wait_for(
                lambda: query('count by (host) ({__name__=~"gputui_gpu_.*"})').keys() == {"lab9"}
            )
            wait_for(lambda: query("gputui_host_up") == {"lab9": 1, "dying": 0, "hanging": 1})
            wait_for(
                lambda: (
                    query('count by (host) ({host="dying", __name__!~"ALERTS.*"})') == {"dying": 1}
                )
            )
        hanging.set_figures([fake_gpu()])
        exporter.terminate()
        out, err = exporter.communicate(timeout=60)
    assert (exporter.returncode, out, "Traceback" in err) == (0, "", False)
