"""The limit on the rate of logins to one host."""

from gputui.ssh.transfer_route import LoginBudget


def test_five_logins_fill_the_budget_until_its_time_has_passed(monkeypatch):
    budget, allowed = LoginBudget(), []
    for _ in range(6):
        allowed.append(budget.allows_login())
        budget.claim()
        budget.settle()
    assert allowed == [True] * 5 + [False]
    monkeypatch.setattr(budget, "WINDOW_S", -1)
    assert budget.allows_login()


def test_a_login_counts_until_the_server_has_seen_it_however_long_that_takes(monkeypatch):
    budget = LoginBudget()
    monkeypatch.setattr(budget, "WINDOW_S", -1)
    for _ in range(5):
        budget.claim()
    assert not budget.allows_login()
    budget.settle()
    assert budget.allows_login()
