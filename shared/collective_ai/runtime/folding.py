"""Text as a search compares it: without case or accents."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode gives these no decomposition.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ı": "i"}  # noqa: RUF001


def folded(text: str) -> str:
    text = _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold()))
    for letter, plain in _STROKED.items():
        text = text.replace(letter, plain)
    return text


def has_words(text: str, words: str) -> bool:
    plain = folded(text)
    return all(word in plain for word in folded(words).split())
