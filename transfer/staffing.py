"""How many worker connections a transfer deserves."""

MAX_CONNECTIONS = 16
_MOST_UNASKED = 4

# A worker costs a process start and a login, so it needs this much left to repay them.
_WORTH_BYTES = 64 << 20
_WORTH_FILES = 4000
_WORTH_S = 5.0
_LONG_ROUND_TRIP_S = 0.005


def workers_wanted(
    left_bytes: int, left_files: int, left_s: float | None, round_trip_s: float, cores: int
) -> int:
    slow = left_s is not None and left_s > _WORTH_S
    if left_bytes < _WORTH_BYTES and left_files < _WORTH_FILES and not slow:
        return 0
    if round_trip_s >= _LONG_ROUND_TRIP_S:
        return _MOST_UNASKED  # each TCP connection is held to its buffer per round trip
    return max(2, min(cores // 2, _MOST_UNASKED))  # on a short link, decryption sets the pace
