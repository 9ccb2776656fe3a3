"""Taking cells' values out of a driver's message. Errors are stored and sent, and any column may be redacted."""

import re

_QUOTED = re.compile(r"""(?<!\w)(["'])(.*?)(?:\1|$)""")  # the apostrophe of "doesn't" opens no quotation
_WORD = re.compile(r"\w+")
_IN_PLACE_OF_VALUE = "(a value)"


def first_line(error: BaseException) -> str:
    """MySQL's drivers give a code and a text, which `str` would show as a tuple, with the whole text in quotes."""
    match error.args:
        case (int(), str(text)):
            return text.strip().partition("\n")[0]
    return str(error).strip().partition("\n")[0]


def without_values(reason: str, error: BaseException, written: str) -> str:
    """Keep a quotation only if it is made of words from `written`, which is the user's address and statement."""
    if any(kind.__name__ == "DataError" for kind in type(error).__mro__):
        # The DB-API's class for a bad value, which some messages give after a colon, and without quotes.
        return re.split(r"""[:"']""", reason)[0]
    known_words = set(_WORD.findall(written.casefold()))
    for quotation in _QUOTED.finditer(reason):
        if not known_words.issuperset(_WORD.findall(quotation[2].casefold())):
            # A value may hold quotes itself, so all up to the last one goes.
            last_quote = reason.rfind(quotation[1])
            rest = reason[last_quote + 1 :] if last_quote > quotation.start() else ""
            return f"{reason[: quotation.start()]}{_IN_PLACE_OF_VALUE}{rest}"
    return reason
