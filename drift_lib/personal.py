"""Telling by its shape whether a value is an email address, or a phone, card or account number.

A person's name and a street address have no sure shape, and are told by their column's name.

A bare run of digits can be anything, so it counts only if its length, its start and its check digit all fit. Even
then an amount fits now and then. To judge a column of numbers, ask whether nearly all of its values do.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

_LONGEST_SEARCHED = 1000  # characters; less than this is ever shown of a value

# The lookahead passes over the names of images, such as logo@2x.png.
_EMAIL = re.compile(r"[\w+-](?:@|%40)(?!\dx\.)(?:[\w-]+\.)+[^\W\d_]{2,}")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_IBAN_MODULUS = 97  # ISO 13616

# Digits with their punctuation, unless they are part of a longer code, as in SKU-100-200-3000.
_NUMBER = re.compile(r"(?<![\w.+-])[+(]{0,2}\d(?:[ .()/-]{0,2}\d){6,}(?:(?=x\d)|(?![\w-]|\.\d))")
_DECIMAL = re.compile(r"\+?[\d ]{2,}\.\d+|\+?\d\.\d{1,9}")
_WHOLE_WITH_POINT = re.compile(r"(?<=\d{6})\.0+$")  # as a column of integers with nulls is often written

_SOCIAL_SECURITY = re.compile(r"\d{3}-\d\d-\d{4}")
_CARD_GROUPS = re.compile(r"\d{14,19}|\d{4}([ .-]\d{3,6}){2,4}")
_CARD_ISSUERS = re.compile(r"3[0678]\d{12}|3[47]\d{13}|(2[2-7]|35|[456]\d)\d{14}|[456]\d{18}")

# Each way to write a phone number, with the least and the most digits that it has.
_WRITTEN_PHONES = (
    (re.compile(r"\(?\+[1-9].*"), 9, 15),  # +44 20 7946 0958
    (re.compile(r"00[1-9]\d{0,2}[ -].*"), 11, 17),  # 0044 20 7946 0958
    (re.compile(r"(1[ .-]?)?\(\d{2,5}\)[\d .-]+"), 9, 11),  # (202) 555-0143
    (re.compile(r"((?:00)?1[ .-])?\d{3}([ .-])\d{3}[ .-]\d{4}"), 10, 13),  # 202-555-0143
    (re.compile(r"0[1-9]\d{0,3}([ /-]\d{2,8}){0,2}[ /-]\d{3,8}"), 10, 12),  # 020 7946 0958
    (re.compile(r"0[1-9]([ .-]\d\d){4}"), 10, 10),  # 01 99 00 12 34
)
# Ten digits that start with 1 are seconds since 1970, and so are those that start with 200, in the year 2033.
_NATIONAL_PHONE = re.compile(r"1?(?!200)[2-9]\d{9}|0[1-9]\d{8,9}")
# Mobile numbers that have lost their plus sign: Britain, Germany, France, Spain, Italy, the Netherlands, Australia,
# India, China and Brazil.
_MOBILE_WITH_COUNTRY = re.compile(
    r"447\d{9}|491[5-7]\d{8,9}|3[34][67]\d{8}|393\d{9}|316\d{8}|614\d{8}|91[6-9]\d{9}|861[3-9]\d{9}|55\d\d9\d{8}"
)
_DATE_AND_HOUR = re.compile(r"20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])")
_ROUND_OR_PLACEHOLDER = re.compile(r"\d+00000|9+")
_BARCODE_DIGITS = (12, 13)  # UPC and EAN

# Only a column's name can tell an account number from any other digits, or ten digits of revenue from a phone number.
_PERSONAL_WORD = (
    r"(tele|cell|mobile|home|work)?phone|mobile|tel|fax|msisdn|whatsapp|caller|callee"
    r"|(bank)?account|acct|(credit|debit)?card|cc|ccn|pan|iban|ssn"
)
_NUMBER_WORD = r"number|num|nbr|no|nr"
_NAME_OF_NUMBER = re.compile(
    rf"(^|_)(({_PERSONAL_WORD})_?({_NUMBER_WORD}|id)|(cell|mob|contact|diall?ed|acc)_?({_NUMBER_WORD}))(_\d)?$"
)
# Without a word for number, these may also name an amount, as `views_mobile` and `spend_per_account` do.
_NAME_OF_THING = re.compile(rf"((^|_)({_PERSONAL_WORD}|cell|diall?ed)|^contact)(_(\d|home|work|primary))?$")
_NAME_OF_MEASURE = re.compile(
    r"(^|_)(per|by|total|sum|avg|mean|max|min|count|amount|balance|revenue|sales|spend|bytes|views|visits)_"
)
_ORDINARY_NAME = re.compile(
    r"(^|_)(amount|price|cost|revenue|sales|balance|total|income|cap|bytes|size|count|volume|population|duration"
    r"|time|timestamp|epoch|date|at|ms|ns|usd|eur|cents|sku|product|item|part|order|code|isbn|ean|upc|version|build)"
    r"(_(number|num|no|nr|id))?$"
)
_PERSON = (
    r"first|last|middle|full|given|family|maiden|sur|fore|user|customer|client|contact|patient|passenger|guest"
    r"|employee|applicant|borrower|(card|account|policy)?_?holder|sender|recipient"
)
_NAME_OF_PERSON = re.compile(rf"(^|_)({_PERSON})_?name$")
_NAME_OF_ADDRESS = re.compile(r"(^|_)(street|addr(ess)?)(_line)?(_\d)?$")
_WORD = re.compile(r"(?!(true|false|yes|no)$).*[^\W\d_]{2}", re.I)  # A column such as `has_surname` holds no name.
_HOUSE_IN_STREET = re.compile(r"\d\w*,? .*[^\W\d_]{2}|[^\W\d_]{2}.* \d")
_CODE = re.compile(r"[A-Za-z\d ()+#:/._-]+")
_DATE_OR_DECIMAL = re.compile(r"\d{4}([/-])\d\d\1\d\d([ T].*)?|\d\d([/.-])\d\d\3\d{4}( .*)?|[+-]?\d*\.\d+")
LEAST_ACCOUNT_DIGITS = 6
_NAMES_CACHED = 8192  # more than a monitor has columns


def looks_personal(text: str) -> bool:
    """Whether the text is, or has in it, an email address or a phone, card or account number."""
    text = _WHOLE_WITH_POINT.sub("", text[:_LONGEST_SEARCHED].strip())
    if _EMAIL.search(text) or any(map(_is_iban, _IBAN.findall(text.upper()))):
        return True
    if text.isdecimal():
        return is_card(text) or _is_bare_phone(text)
    return any(
        is_card(number) or _is_written_phone(number) or _SOCIAL_SECURITY.fullmatch(number)
        for number in _numbers_in(text)
    )


def is_personal(column: str, value: str) -> bool:
    """As `looks_personal`, but the column's name has a say."""
    if (shape := _shape_told_by_name(column)) and shape.match(value[:_LONGEST_SEARCHED]):
        return True
    if has_personal_name(column) and _could_identify(value):
        return True
    if value.isdecimal() and _ORDINARY_NAME.search(_in_snake_case(column)):
        return is_card(value)
    return looks_personal(value)


@lru_cache(_NAMES_CACHED)
def has_personal_name(column: str) -> bool:
    """Whether the name says phone, card or account."""
    name = _in_snake_case(column)
    return names_a_personal_number(column) or bool(_NAME_OF_THING.search(name) and not _NAME_OF_MEASURE.search(name))


def names_a_personal_number(column: str) -> bool:
    """Whether the name leaves no doubt, as `card_number` does and `card` does not."""
    return bool(_NAME_OF_NUMBER.search(_in_snake_case(column)))


def personal_share(column: str, rows_by_value: Mapping[str, int]) -> float:
    """The share of the values that are personal, or of their rows if that is more."""
    personal = [rows for value, rows in rows_by_value.items() if is_personal(column, value)]
    if not personal:
        return 0
    return max(len(personal) / len(rows_by_value), sum(personal) / sum(rows_by_value.values()))


@lru_cache(_NAMES_CACHED)
def _shape_told_by_name(column: str) -> re.Pattern[str] | None:
    """What a personal value looks like in a column of people's names or of addresses."""
    name = _in_snake_case(column)
    if _NAME_OF_PERSON.search(name):
        return _WORD
    return _HOUSE_IN_STREET if _NAME_OF_ADDRESS.search(name) else None


@lru_cache(_NAMES_CACHED)
def _in_snake_case(column: str) -> str:
    return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", column)).lower()


def _could_identify(value: str) -> bool:
    """Whether it is a long code of mostly digits, such as ACC31926812."""
    value = _WHOLE_WITH_POINT.sub("", value[:_LONGEST_SEARCHED].strip())
    if not _CODE.fullmatch(value) or _DATE_OR_DECIMAL.fullmatch(value):
        return False
    return len(_digits(value)) >= max(LEAST_ACCOUNT_DIGITS, sum(map(str.isalpha, value)))


def _numbers_in(text: str) -> Iterator[str]:
    return (number for number in _NUMBER.findall(text) if not _DECIMAL.fullmatch(number))


def _digits(number: str) -> str:
    return "".join(filter(str.isdecimal, number))


def _is_iban(code: str) -> bool:
    code = code.replace(" ", "")
    as_digits = "".join(str(int(character, 36)) for character in code[4:] + code[:4])
    return len(code) >= 15 and int(as_digits) % _IBAN_MODULUS == 1


def is_card(number: str) -> bool:
    digits = _digits(number)
    return bool(_CARD_GROUPS.fullmatch(number) and _CARD_ISSUERS.fullmatch(digits)) and _passes_luhn(digits)


def _passes_luhn(digits: str) -> bool:
    from_the_right = [int(digit) for digit in reversed(digits)]
    doubled = [sum(divmod(2 * digit, 10)) for digit in from_the_right[1::2]]
    return (sum(from_the_right[::2]) + sum(doubled)) % 10 == 0


def _is_written_phone(number: str) -> bool:
    count = len(_digits(number))
    return any(form.fullmatch(number) and least <= count <= most for form, least, most in _WRITTEN_PHONES)


def _is_bare_phone(digits: str) -> bool:
    if _DATE_AND_HOUR.fullmatch(digits) or _ROUND_OR_PLACEHOLDER.fullmatch(digits) or _is_barcode(digits):
        return False
    return bool(_NATIONAL_PHONE.fullmatch(digits) or _MOBILE_WITH_COUNTRY.fullmatch(digits))


def _is_barcode(digits: str) -> bool:
    from_the_right = [int(digit) for digit in reversed(digits)]
    return len(digits) in _BARCODE_DIGITS and (sum(from_the_right[::2]) + 3 * sum(from_the_right[1::2])) % 10 == 0
