"""What the driver says through NVML reaches the doctor, also where the kernel log is closed."""

import json

from tests.rig.gpus import GIB, bus_id, fake_gpu


def statuses(lab):
    return json.loads(lab.gputui("status", "lab9", "--json").stdout)["hosts"][0]["gpus"]


def test_each_verdict_of_nvml_takes_its_gpu_and_a_reset_cures_for_everyone(lab, tmp_path):
    server = lab.add_managed()
    server.log_in_kernel("NVRM: Xid (PCI:0000:1a:00 GPU-I:05 GPU-CI:00): 48, DBE")
    well = {"recovery_action": 0, "fabric_state": 3}
    faults = (
        {"recovery_action": 1},
        {"recovery_action": None, "reset_required": 1},
        {"fabric_state": 2},
        {"fabric_status": 10},
        {"uuid": "!8"},
        # A failed GPU may go on giving its temperature, and say what is wrong only elsewhere.
        {"recovery_action": None, "uncorrected": "!16"},
        {"recovery_action": None, "sm_clock": "!16"},
        {"throttle": "!15"},
        {},
    )
    server.set_gpus([fake_gpu(**well | fault) for fault in faults])
    reasons = [gpu["obstacle"] for gpu in statuses(lab)]
    assert reasons[:5] == ["xid", "needs-recovery", "fabric", "fabric", "driver"]
    assert reasons[5:] == ["needs-recovery", "needs-recovery", "lost", None]
    lab.change("fix", "lab9", "needs-recovery", "--gpu", "0")
    elsewhere = lab.gputui("status", "lab9", "--json", env={"GPUTUI_STATE_DIR": str(tmp_path)})
    assert json.loads(elsewhere.stdout)["hosts"][0]["gpus"][0]["free"]


async def test_with_the_log_closed_nvml_reports_xids_that_come_while_we_watch(isolated_lab):
    server = isolated_lab.add()
    server.close_kernel_log()
    server.set_gpus([fake_gpu(xids="79"), fake_gpu(recovery_action=0)])
    async with (session := isolated_lab.session()).fleet as fleet:
        assert (await session.doctor.settled("lab9")).available_gpus.keys() == {0, 1}
        server.set_figures([fake_gpu(xids="79"), fake_gpu(recovery_action=0, xids="48 119 48")])
        await fleet.fresh_sample("lab9")
        found = [f for f in session.doctor.findings("lab9") if f.id == "xid"]
        assert [(f.gpu.index, f.subject, f.severity) for f in found] == [
            (1, "48", "critical"),
            (1, "119", "critical"),
        ]
        assert list(session.doctor.available_gpus("lab9")) == [0]
        server.set_figures([fake_gpu(xids="79"), fake_gpu(recovery_action=0, xids="48 119 48 48")])
        assert [xid.count for xid in (await fleet.fresh_sample("lab9")).gpus[1].xids] == [3, 1]


def test_sudo_reads_a_closed_log_and_what_it_found_is_remembered(lab):
    server = lab.add_managed()
    server.set_gpus([fake_gpu(), fake_gpu()])
    server.close_kernel_log()
    flood = ["NVRM: Xid (PCI:0000:1b:00): 13, x"] * 5001
    server.log_in_kernel("NVRM: Xid (PCI:0000:1a:00): 119, Timeout", *flood)
    checkup = lab.doctor()
    assert (checkup.ids, "fix HOST read-kernel-log" in checkup.not_checked["xid"]) == ([], True)
    lab.change("fix", "lab9", "read-kernel-log")
    assert [gpu["obstacle"] for gpu in statuses(lab)] == ["xid", None]
    server.install("dmesg", "echo 'dmesg: Operation not permitted' >&2; exit 1")
    assert "Even root" in lab.refusal("fix", "lab9", "read-kernel-log")


def test_a_narrow_link_and_a_stopped_fabric_manager_are_read_from_the_host(lab):
    server = lab.add_managed()
    job = server.start("train")
    busy = {"utilization": 99, "used": GIB, "compute": [(job, GIB)]}
    server.set_gpus([fake_gpu(pcie_width=4, **busy), fake_gpu(pcie_width=8, **busy)])
    for index in range(2):  # as in sysfs, where a device is a link into the folder of its port
        (port := server.folder / f"pci/port{index}").mkdir()
        (port / "max_link_width").write_text("8\n")
        (device := server.folder / "pci/devices" / bus_id(index)).rename(port / device.name)
        device.symlink_to(f"../port{index}/{device.name}")
    (server.folder / "pci/drivers/nvidia-nvswitch/0000:05:00.0").mkdir(parents=True)
    checkup = lab.doctor()
    assert (checkup.ids, checkup["pcie-narrow"]["gpu_index"]) == (
        ["fabric-not-ready", "pcie-narrow"],
        0,
    )
    (server.folder / "bin/nv-fabricmanager").symlink_to((server.folder / "bin/train").readlink())
    server.start("nv-fabricmanager", "root", "/")
    assert lab.doctor().passes("fabric-not-ready")


def test_the_oldest_drivers_list_jobs_and_a_gb10_has_the_hosts_memory(isolated_lab):
    server = isolated_lab.add()
    jobs = [(server.start("train"), GIB), (server.start("train"), 2 * GIB)]
    server.set_gpus([fake_gpu(compute=jobs), fake_gpu()], version="418.226.00", unversioned_lists=1)
    old, idle = statuses(isolated_lab)
    assert ([(p["pid"], p["memory_bytes"]) for p in old["processes"]], idle["free"]) == (jobs, True)
    spark = fake_gpu(name="NVIDIA GB10", total=None, temperature="!26", temperature_v=41)
    server.set_gpus([spark, fake_gpu(total=None)])
    host = json.loads(isolated_lab.gputui("status", "lab9", "--json").stdout)["hosts"][0]
    unified, other = host["gpus"]
    assert (unified["memory_total_bytes"], unified["free"]) == (host["ram_total_bytes"], True)
    assert (unified["temperature_c"], other["memory_total_bytes"], other["free"]) == (
        41,
        None,
        False,
    )
    assert "Unified memory" in isolated_lab.gputui("status", "lab9").stdout
