"""What gputui has published stays as it is. See README.md before changing anything here."""

import hashlib
import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.contracts import observe, product

HERE = Path(__file__).parent
RELEASE = HERE / "e0faad3"


def every(name):
    paths = sorted(HERE.glob(f"*/{name}"))
    assert paths, name
    return paths


def each(name):
    return pytest.mark.parametrize("path", every(name), ids=lambda path: path.parent.name)


def load(path):
    return json.loads(path.read_text("utf-8"))


def plain(value):
    return json.loads(json.dumps(value))


def by_id(items):
    """New rules add to these lists, so an item is found by its id and not by its position."""
    return {item["id"]: [same for same in items if same["id"] == item["id"]] for item in items}


def deliberate(name):
    """The differences from a golden file that the changelog announces."""
    files = sorted(HERE.glob("changed/*.toml"))
    return sorted(line for path in files for line in tomllib.loads(path.read_text()).get(name, ()))


def differences(golden, today, may_grow=False, at="$"):
    """Stricter than ==, to which 1 and true are equal."""
    if isinstance(golden, dict) and isinstance(today, dict):
        yield from (f"{at}.{key} is new" for key in today if key not in golden and not may_grow)
        for key, value in golden.items():
            yield from differences(value, today.get(key, "<absent>"), may_grow, f"{at}.{key}")
    elif may_grow and at.endswith((".findings", ".not_checked")) and golden is not None:
        yield from differences(by_id(golden), by_id(today or ()), may_grow, at)
    elif isinstance(golden, list) and isinstance(today, list) and len(golden) == len(today):
        for index, pair in enumerate(zip(golden, today, strict=True)):
            yield from differences(*pair, may_grow, f"{at}[{index}]")
    elif golden != today or type(golden) is not type(today):
        yield f"{at} was {golden!r:.200}, is {today!r:.200}"


def restore(name, folder):
    (folder := Path(os.environ["GPUTUI_STATE_DIR"], folder)).mkdir(parents=True)
    for file, record in load(RELEASE / name).items():
        (folder / file).write_text(json.dumps(record))


@pytest.mark.parametrize(
    "name", ["status", "doctor", "mps_status", "free", "run", "events", "exit_codes"]
)
def test_output_keeps_every_key_and_value(name):
    today = getattr(observe, name)()
    found = [differences(load(path), today, may_grow=True) for path in every(f"{name}.json")]
    assert sorted(line for lines in found for line in lines) == deliberate(name)


@pytest.mark.parametrize("name", ["metrics", "flags", "keys", "names", "plans", "jobs"])
def test_no_published_line_is_lost(name):
    golden = {line for path in every(f"{name}.txt") for line in path.read_text().splitlines()}
    assert golden
    assert sorted(golden - set(getattr(observe, name)())) == deliberate(name)


def test_each_set_of_published_values_is_in_one_enum():
    golden, enums = {}, [set(map(str, each)) for each in product.string_enums()]
    for path in every("enums.json"):
        for label, values in load(path).items():
            golden.setdefault(label, set()).update(values)
    lost = {label: min((values - e for e in enums), key=len) for label, values in golden.items()}
    assert {label: values for label, values in lost.items() if values} == {}


@pytest.mark.parametrize("name", ["acknowledged", "mps_records", "audit", "journal_of_a_copy"])
def test_records_are_written_as_before(name):
    (path,) = every(f"{name}.json")
    assert list(differences(load(path), getattr(observe, name)())) == []


def test_old_acknowledgements_still_hold():
    restore("acknowledged.json", "acknowledged")
    found = [f["acknowledged"] for h in observe.doctor()["hosts"] for f in h["findings"] or ()]
    assert found == [True] * len(load(RELEASE / "acknowledged.json"))


def test_an_old_mps_record_still_restores_the_compute_mode():
    assert "-c DEFAULT" not in product.run("mps", "lab9", "stop", "--dry-run")[1]
    restore("mps_records.json", "mps")
    assert "-c DEFAULT" in product.run("mps", "lab9", "stop", "--dry-run")[1]


@each("recording.gpurec")
def test_a_recording_is_read_whole_and_written_alike(path):
    golden = list(map(json.loads, path.with_suffix(".jsonl").read_text().splitlines()))
    assert observe.frames(path.read_bytes()) == golden
    assert list(differences(golden, observe.frames(product.recorded_again(path)))) == []


@each("journal.jsonl")
def test_a_journal_is_read_whole_and_continued_alike(path, tmp_path):
    copy = shutil.copyfile(path, tmp_path / path.name)
    assert plain(product.journal_in(copy)) == load(path.with_name("journal_as_read.json"))
    product.reopen_journal(copy)
    header, request, *rest = map(json.loads, path.read_text().splitlines())
    again = ["request", {"links": "auto"} | request[1]]
    written = list(map(json.loads, copy.read_text().splitlines()))
    assert written == [header | {"version": 2}, request, *rest, again]


def test_every_setting_is_read():
    path = RELEASE / "settings.toml"
    assert {"version": 1} | plain(product.settings_in(path)) == tomllib.loads(path.read_text())


def test_settings_are_saved_as_before(tmp_path):
    product.save_hosts(path := tmp_path / "settings.toml", ("lab9", "w5"), {"w5": ("spare",)})
    golden = (RELEASE / "settings_as_saved.toml").read_text()
    assert tomllib.loads(path.read_text()) == tomllib.loads(golden)


def test_a_journal_has_the_name_under_which_format_2_looks_for_it():
    """The name hashes real paths, so it cannot be kept in a golden file."""

    def digest(value):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()

    observe.journal_of_a_copy()
    (path,) = Path(os.environ["GPUTUI_STATE_DIR"]).glob("transfers/*")
    places = [["", str(Path.home() / "ds")], ["", str(Path.home().resolve() / "to")]]
    assert path.name == f"{digest(places)[:24]}-{digest(['', ''])[:8]}.jsonl"
