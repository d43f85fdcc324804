"""How the keys of the settings combine with the default ones."""

import re

import pytest

from gputui.storage.settings.errors import SettingError
from gputui.tui.base import keymap, keys
from gputui.tui.base.keys import Key
from gputui.tui.registry import declared_keys
from tests.rig.lab import ROOT


def keys_with(chosen, declared=None, **options):
    """The keys of each command, by the title of its group and its name."""
    groups = keymap.apply(declared or declared_keys(), chosen, **options)
    return {(title, key.name): key.keys for title, group in groups.items() for key in group}


@pytest.mark.parametrize(
    ("name", "key", "loser"),
    [
        ("shell", "f", ("Fleet", "fix")),
        ("filter", "?", ("Anywhere", "help")),
        ("help", "l", ("Jobs", "log")),
    ],
)
def test_a_default_key_gives_way_to_the_users_own(name, key, loser):
    applied = keys_with({name: [key]})
    assert applied[loser] == ""
    assert {keys.display(own) for (_title, each), own in applied.items() if each == name} == {key}


def test_a_default_loses_only_the_key_that_collides_and_only_where_it_collides():
    applied = keys_with({"mark_all": ["r", "right"]})
    assert (applied["Files", "open"], applied["Files", "refresh"]) == ("enter", "")
    assert applied["Fleet", "refresh"] == "r"


def test_a_default_key_that_is_added_later_breaks_no_settings():
    declared = dict(declared_keys())
    declared["Fleet"] = [*declared["Fleet"], Key("launch", "S,L", "launch", "Launch a job")]
    applied = keys_with({"shell": ["S"]}, declared)
    assert (applied["Fleet", "shell"], applied["Fleet", "launch"]) == ("S", "L")


@pytest.mark.parametrize(
    ("first", "second"), [("fix", "shell"), ("help", "filter"), ("log", "help"), ("sort", "play")]
)
def test_two_of_the_users_own_keys_must_not_collide(first, second):
    with pytest.raises(SettingError) as raised:
        keys_with({first: ["f2"], second: ["f3", "f2"]})
    assert raised.value.keys == ("keys", second)


@pytest.mark.parametrize(
    ("first", "second"), [("free", "filter"), ("back", "jobs"), ("persistence", "play")]
)
def test_commands_that_never_apply_together_may_share_a_key(first, second):
    applied = keys_with({first: ["f2"], second: ["f2"]})
    assert {name for (_title, name), own in applied.items() if own == "f2"} == {first, second}


def test_a_replay_key_takes_a_default_key_only_in_a_replay():
    assert keys_with({"play": ["o"]})["Jobs", "sort"] == "o"
    assert keys_with({"play": ["o"]}, is_replay=True)["Jobs", "sort"] == ""


def test_settings_from_before_there_were_replays_stay_valid():
    applied = keys_with({"quit": ["n"], "play": ["p"]}, is_replay=True)
    assert (applied["Anywhere", "quit"], applied["Replay", "play"]) == ("n", "p")
    assert applied["Replay", "next_event"] == ""


@pytest.mark.parametrize("written", [*"/?,:@-_+\\[S", "f2", "space", "enter", "alt+s", "esc"])
def test_a_key_is_shown_as_it_is_written(written):
    assert keys.display(keys_with({"back": [written]})[keys.DETAIL_SCREEN, "back"]) == written


def test_the_manual_names_every_command_with_its_key_and_no_two_defaults_collide():
    manual = (ROOT / "docs/reference/keys.md").read_text("utf-8")
    listed = {name: [key] for name, key in re.findall(r"`(\w+)` \(`([^`]+)`\)", manual)}
    defaults = {place: own for place, own in keys_with({}).items() if place[1]}
    assert set(listed) == {name for _title, name in defaults}
    applied = keys_with(listed)
    assert all(applied[place] == own.split(",")[0] for place, own in defaults.items())


@pytest.mark.parametrize("other", ["fix", "acknowledge", "limit_mps", "span", "back"])
def test_settings_from_when_log_was_only_in_the_jobs_pane_stay_valid(other):
    applied = keys_with({"log": ["f2"], other: ["f2"]})
    places = {title for title, name in applied if name == other}
    assert {applied[title, other] for title in places} == {"f2"}
    assert {applied[title, "log"] for title in places} == {"l"}
    assert applied["Jobs", "log"] == "f2"


def test_the_users_key_for_log_works_in_every_pane_but_takes_no_other_panes_key():
    applied = keys_with({"log": ["f"]})
    assert (applied["Fleet", "fix"], applied["Fleet", "log"]) == ("f", "l")
    assert (applied["Jobs", "log"], applied["MPS", "log"]) == ("f", "f")


def test_the_limits_of_mps_can_have_their_old_key_back():
    applied = keys_with({"limit_mps": ["l"]})
    assert (applied["MPS", "limit_mps"], applied["MPS", "log"]) == ("l", "")
    assert applied["Jobs", "log"] == "l"


def test_space_can_mark_a_job_again_and_still_selects_hosts():
    applied = keys_with({"watch": ["space"]})
    assert (applied["Jobs", "watch"], applied["Jobs", "mark"]) == ("space", "")
    assert applied["Fleet", "mark"] == "space"
