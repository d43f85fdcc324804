from enum import StrEnum


class Dashed(StrEnum):
    """The values appear in JSON and on the command line, so they never change."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name.lower().replace("_", "-")
