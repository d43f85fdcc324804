"""Formats the measured runs as tables."""

import statistics


def fault(runs):
    return next((run.outcome for run in runs if run.outcome not in ("ok", "cut off")), None)


def median_s(runs):
    return statistics.median(run.seconds for run in runs)


def speed(runs, total_bytes):
    """Yields the speed table. A time that was cut off is a lower bound, and so is its ratio."""
    ours = None if fault(runs["gputui"]) else median_s(runs["gputui"])
    yield f"{'tool':8}{'median s':>10}{'MB/s':>8}{'gputui is':>11}{'saves s':>9}   each round"
    against = {}
    for name, each in runs.items():
        if fault(each):
            yield f"{name:8}  {fault(each)}"
            continue
        median = median_s(each)
        highest_counted_s = statistics.median_high(run.seconds for run in each)
        bounded = any(r.outcome == "cut off" and r.seconds <= highest_counted_s for r in each)
        more, less = (">", "<") if bounded else ("", "")
        ratio = saved = ""
        if ours and name != "gputui":
            ratio, saved = f"{more}{median / ours:.2f}x", f"{more}{median - ours:+.2f}"
            if name != "baseline":
                against[median] = f"{name}: gputui is {ratio}, and saves {saved} s"
        rounds = " ".join(f"{'>' * (run.outcome == 'cut off')}{run.seconds:.2f}" for run in each)
        rate = f"{less}{total_bytes / median / 1e6:.0f}"
        yield f"{name:8}{f'{more}{median:.2f}':>10}{rate:>8}{ratio:>11}{saved:>9}   {rounds}"
    if against:
        yield f"against the fastest peer, {against[min(against)]}"


def against_link(runs, total_bytes, link_bytes_per_s):
    """Yields how much of the link gputui has filled, in the whole copy and in its last third."""
    whole = [total_bytes / run.seconds for run in runs]
    last_third = [run.last_third_bytes_per_s for run in runs]
    for part, rates in () if fault(runs) else (("whole copy", whole), ("last third", last_third)):
        median = statistics.median(rates) / link_bytes_per_s
        rounds = " ".join(f"{rate / link_bytes_per_s:.0%}" for rate in rates)
        yield f"against the link, {part}: {median:.0%}   each round: {rounds}"


def memory(large, few, many):
    """Yields the memory table. Each argument is a workload's name and gputui's runs of it."""
    yield f"{'work':32}{'median s':>10}{'peak MB':>9}   each round"
    for work, runs in (large, few, many):
        if fault(runs):
            yield f"{work:32}  {fault(runs)}"
            continue
        peak = max(run.peak_bytes for run in runs) / 1e6
        rounds = ", ".join(f"{run.seconds:.2f} s {run.peak_bytes / 1e6:.0f} MB" for run in runs)
        yield f"{work:32}{median_s(runs):>10.2f}{peak:>9.0f}   {rounds}"
    if not (fault(few[1]) or fault(many[1])):
        yield f"{many[0]} take {median_s(many[1]) / median_s(few[1]):.1f}x the time of {few[0]}"
