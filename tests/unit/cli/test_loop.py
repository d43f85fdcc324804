import signal

import pytest

from gputui.cli import loop


def test_the_third_ctrl_c_stops_a_command_that_blocks_the_loop():
    survived = []

    async def block():
        for press in (1, 2, 3):
            signal.raise_signal(signal.SIGINT)
            survived.append(press)

    with pytest.raises(KeyboardInterrupt):
        loop.run(block())
    assert survived == [1, 2]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
