"""Any number of checks that could not run take one line."""

from gputui.doctor.finding import NotChecked
from gputui.doctor.free.caveats import Caveats
from gputui.i18n.text import Message
from gputui.present import findings

CLOSED, NO_ECC = Message("the log is closed"), Message("there is no ECC")
CHECKS = NotChecked(CLOSED, id="xid"), NotChecked(NO_ECC, id="memory-errors")


def test_the_doctor_gives_one_checks_reason_and_counts_several():
    assert findings.not_checked_summary(CHECKS[:1]) == "xid: the log is closed"
    assert findings.not_checked_summary(CHECKS).startswith("2 checks could not run; --report")


def test_an_offered_gpu_has_one_line_with_every_reason():
    assert findings.caveat_lines(Caveats(unchecked=CHECKS)) == [
        "not checked for Xid, memory errors: the log is closed; there is no ECC"
    ]
