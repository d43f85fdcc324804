"""The window and the number of connections, on simulated links with a simulated clock."""

import pytest

from gputui.transfer.pipeline import window
from gputui.transfer.scheduler.autoscaler import Autoscaler, is_worth_it

FAR, LONG, SHORT = 0.2, 0.05, 0.0002


@pytest.mark.parametrize(
    ("bytes_per_s", "low", "high"),
    [(1e5, window.MIN_BYTES, 300_000), (30e6, 1.5e6, 3e6), (1e10, 8 << 20, 8 << 20)],
)
def test_data_in_flight_follows_the_link(bytes_per_s, low, high):
    flight = window.Window(LONG)
    for tick in range(500):
        flight.record(int(bytes_per_s / 100), tick / 100)
    assert low <= flight.size_bytes <= high


def test_one_pause_does_not_empty_the_window():
    flight = window.Window(LONG)
    for tick in range(500):
        flight.record(600_000, tick / 100)
    before = flight.size_bytes
    flight.record(1, 10.0)
    assert before // 2 < flight.size_bytes < before


def test_more_is_kept_in_flight_while_pieces_wait_for_the_codec():
    plain, compressed = window.Window(LONG), window.Window(LONG)
    for tick in range(500):
        plain.record(300_000, tick / 100)
        compressed.record(300_000, tick / 100, saved_bytes=200_000 * tick)
    assert compressed.size_bytes > 1.7 * plain.size_bytes


def scale(autoscaler, rate_with, seconds=50, left_bytes=1 << 40, allowed=lambda now: 99):
    """The number of extra connections at each tenth of a second. `rate_with` also gets the time."""
    counts, done = [0], 0
    for now in (tick / 10 for tick in range(10 * seconds)):
        wanted = autoscaler.wanted(now, counts[-1], done, left_bytes)
        counts.append(max(counts[-1], min(wanted, allowed(now))))
        done += int(rate_with(counts[-1], now) / 10)
    return counts[1:]


def workers_after_a_while(round_trip_s, cores, rate_with, **options):
    return scale(Autoscaler(round_trip_s, cores), lambda n, now: rate_with(n), **options)[-1]


def far_link(bytes_per_s):
    return lambda count, now: min(14e6 * (count + 1), bytes_per_s)


def five_logins_in_30_s(now):
    return 4 + 5 * int(now // 30)


@pytest.mark.parametrize(
    ("round_trip_s", "cores", "workers"),
    [(LONG, 1, 15), (SHORT, 1, 1), (SHORT, 2, 1), (SHORT, 4, 3), (SHORT, 64, 4)],
)
def test_workers_that_help_are_added_up_to_the_limit(round_trip_s, cores, workers):
    assert workers_after_a_while(round_trip_s, cores, lambda count: 300e6 * count) == workers


def test_a_short_link_that_throttles_each_connection_gets_more_workers_than_cores():
    assert workers_after_a_while(SHORT, 2, lambda count: 12e6 * min(count, 5)) == 6
    assert workers_after_a_while(SHORT, 2, lambda count: 12e6) == 2


def test_no_worker_follows_one_that_did_not_help():
    assert workers_after_a_while(SHORT, 6, lambda count: 100e6) == 2
    assert workers_after_a_while(SHORT, 6, lambda count: 100e6 * min(count, 2)) == 3


@pytest.mark.parametrize(("left_s", "is_worth"), [(None, False), (1, False), (60, True)])
def test_little_data_gets_a_worker_only_if_it_will_take_long(left_s, is_worth):
    assert is_worth_it(10 << 20, lambda: left_s) is is_worth


def test_no_more_are_added_when_they_would_come_too_late():
    assert workers_after_a_while(LONG, 2, lambda count: 50e6 * count, left_bytes=100 << 20) == 3


def test_a_long_copy_uses_each_login_as_soon_as_the_limit_allows_it():
    autoscaler = Autoscaler(FAR, 2)
    counts = scale(autoscaler, far_link(125e6), seconds=100, allowed=five_logins_in_30_s)
    assert (counts[0], counts[299], counts[300], autoscaler.helped) == (4, 4, 9, 9)


def test_a_far_link_that_is_full_gets_one_more_step_and_then_no_logins():
    assert scale(Autoscaler(FAR, 2), far_link(10e6), seconds=300)[-1] == 6


def test_a_trial_that_other_traffic_has_spoilt_is_repeated():
    def rate_with(count, now):
        return far_link(70e6 if 5 < now < 20 else 1e9)(count, now)

    counts = scale(Autoscaler(FAR, 2), rate_with, seconds=100)
    assert (counts[500], counts[-1]) == (9, 15)


def test_what_helped_last_time_saves_the_steps():
    def rate_with(count, now):
        return 300e6 * min(count, 3)

    scale(first := Autoscaler(SHORT, 6), rate_with)
    assert scale(Autoscaler(SHORT, 6), rate_with)[0] == 1
    assert scale(Autoscaler(SHORT, 6, first.helped), rate_with)[0] == 3


def test_a_memory_that_is_too_low_is_outgrown():
    assert scale(Autoscaler(FAR, 2, 1), far_link(125e6), seconds=20)[-1] >= 8


def test_a_memory_that_is_too_high_costs_one_step_and_wears_off():
    counts = scale(slow := Autoscaler(LONG, 2, 15), lambda count, now: 10e6)
    assert (counts[0], counts[-1], slow.helped) == (4, 6, 0)
    scale(faster := Autoscaler(LONG, 2, 15), lambda count, now: 60e6)
    assert faster.helped == 3


def test_a_memory_that_just_fills_the_link_is_kept():
    scale(autoscaler := Autoscaler(0.05, 2, 4), lambda count, now: min(33e6 * (count + 1), 125e6))
    assert autoscaler.helped == 4


def test_where_none_helped_the_first_connection_is_measured_before_any_login():
    counts = scale(autoscaler := Autoscaler(LONG, 2, 0), lambda count, now: 10e6)
    assert (counts[10], counts[-1], autoscaler.helped) == (0, 2, 0)
    scale(autoscaler := Autoscaler(LONG, 2, 0), lambda count, now: 10e6 * min(count + 1, 3))
    assert autoscaler.helped == 2


def test_the_window_does_not_shrink_during_slow_start():
    flight = window.Window(FAR)
    for tick in range(10):
        flight.record(20_000 << tick // 2, tick / 5)
    assert flight.size_bytes == window.START_BYTES
