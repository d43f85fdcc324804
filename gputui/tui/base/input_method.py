"""What the user meant, if a Chinese or Japanese input method has replaced their characters."""

import unicodedata

# Chinese punctuation that is no full-width form of its key. Input methods put the enumeration
# comma on the slash or on the backslash, and only the slash has a command.
_PUNCTUATION = dict(
    zip(
        "、。【】「」『』《》〈〉\u2018\u2019“”—…·・￥ー",
        "/.[][]{}<><>''\"\"_^`/$-",
        strict=True,
    )
)


def ascii_for(character: str) -> str | None:
    """The character of the same key without the input method. None if it is no such character."""
    plain = _PUNCTUATION.get(character)
    if not plain and unicodedata.east_asian_width(character) == "F":
        plain = narrowed(character)
    return plain if plain and len(plain) == 1 and plain.isascii() else None


def is_composed(character: str) -> bool:
    """Whether an input method has made it of several keys, which are then lost."""
    return character.isalpha() and unicodedata.east_asian_width(character) == "W"


def narrowed(text: str) -> str:
    """The text with ASCII in place of full-width forms."""
    return unicodedata.normalize("NFKC", text)


def folded(text: str) -> str:
    """The text as a search compares it: without case, and with no full-width forms."""
    return narrowed(text).casefold()
