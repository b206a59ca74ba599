"""The names of months in many languages, from the Unicode CLDR by way of Babel."""

import unicodedata
from collections import defaultdict
from functools import cache

from babel.dates import get_month_names

_LANGUAGES = "de de_AT fr es it pt nl da nb sv fi is pl cs sk sl hr hu ro bg el et lt lv ru uk tr ca id ms sr_Latn"
_EXCEL_S_OWN = {"de": {"mrz": 3}}
_SHORTEST = 3


def plain(word: str) -> str:
    """In lower case, and without accents."""
    return "".join(each for each in unicodedata.normalize("NFD", word.casefold()) if not unicodedata.combining(each))


def month_numbers(words: set[str]) -> dict[str, int]:
    """The month that each `plain` word names, if any, in the language that knows the most of them.

    The words of a column are taken together, because `lis` is November in Polish and October in Croatian.
    """
    english = _spellings("en")
    if words <= english.keys():
        return english
    languages = [english, *map(_spellings, _LANGUAGES.split())]
    most = max(len(words & known.keys()) for known in languages)
    best = [known for known in languages if len(words & known.keys()) == most]
    meant = {word: {known[word] for known in best if word in known} for word in words}
    return english | {word: months.pop() for word, months in meant.items() if len(months) == 1}


@cache
def _spellings(language: str) -> dict[str, int]:
    """Each name and abbreviation, and each start of one that only one month has."""
    months = defaultdict(set)
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            for number, name in get_month_names(width, context, language).items():
                word = plain(name.split()[-1]).rstrip(".")
                for length in range(_SHORTEST, len(word) + 1):
                    months[word[:length]].add(number)
    return {word: found.pop() for word, found in months.items() if len(found) == 1} | _EXCEL_S_OWN.get(language, {})
