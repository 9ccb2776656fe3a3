"""Which values look like someone's own. All are made up, or are numbers that are reserved for tests."""

import pytest

from drift_lib.personal import is_personal, looks_personal

PERSONAL = [
    "user17@example.com",
    "USER.17+shop@mail.example.com",
    "Support <help@example.com>",
    "/unsubscribe?to=user17%40example.com",
    "+12025550143",
    "+1.2025550143",
    "+44 20 7946 0958",
    "+44 (0)20 7946 0958",
    "0044 20 7946 0958",
    "(202) 555-0143",
    "202-555-0143",
    "202.555.0143",
    "1-202-555-0143x12",
    "call 202-555-0143.",
    "020 7946 0958",
    "07700 900123",
    "07700900123",
    "01 99 00 12 34",
    "2025550143",
    "2025550143.0",
    "12025550143",
    "447700900123",
    "4111111111111111",
    "4111 1111 1111 1111",
    "4111.1111.1111.1111",
    "5555-5555-5555-4444",
    "378282246310005",
    "card 4242424242424242 declined",
    "GB82 WEST 1234 5698 7654 32",
    "DE89370400440532013000",
    "000-12-3456",
]
ORDINARY = {
    "words": ["", "travel", "@home", "model@v1.2", "logo@2x.png", "example.com", "²³"],
    "amounts": [
        "1234.56",
        "+12345678.50",
        "2500000000",
        "-2025550143",
        "1 234 567 890",
        "2025550143.25",
        "+40.7127753",
    ],
    "zip codes": ["01234", "01234-5678", "100-0001", "SW1A 1AA", "01310-100"],
    "dates": ["2025-03-04", "03/04/2025", "01.02.2025 10:30", "01-02-2025 10:30:00", "20250304", "2025030412"],
    "times": ["1735689600", "1735689600123", "1735689600123456", "20250304123000", "2025-03-04T10:30:00+01:00"],
    "versions": ["192.168.100.200", "10.0.19045.3803", "120.0.6099.109", "1.2.3+20250304123"],
    "codes": ["SKU-100-200-3000", "4006381333931", "036000291452", "978-0-306-40615-7", "0000012345", "B07XJ8C8F5"],
    "failed checks": ["4111111111111112", "DE88370400440532013000", "700000000000000003"],
}


def test_addresses_and_numbers_of_people_are_found_however_they_are_written() -> None:
    assert [text for text in PERSONAL if not looks_personal(text)] == []


def test_ordinary_values_are_not_taken_for_them() -> None:
    assert [text for texts in ORDINARY.values() for text in texts if looks_personal(text)] == []


def test_a_columns_name_decides_on_bare_digits_only() -> None:
    assert is_personal("AccountNumber", "31926819") and not is_personal("store", "31926819")
    assert is_personal("contact", "2025550143") and not is_personal("product_code", "2025550143")
    assert not is_personal("account_balance", "31926819") and not is_personal("card", "visa")
    assert is_personal("product_code", "202-555-0143") and is_personal("amount", "4111111111111111")


def test_a_name_that_says_phone_card_or_account_hides_long_codes_of_mostly_digits() -> None:
    names = ["account_number", "accNo", "cc_num", "ccnum", "CreditCard", "contact_no", "cell", "phone_home", "tel2"]
    codes = ["ACC31926812", "AC-319268", "630423337311", "9123 4500", "91234500.0", "31926812X"]
    assert [(name, code) for name in names for code in codes if not is_personal(name, code)] == []
    others = ["50", "savings", "Galaxy S21", "plan 2025 to 2026 extended", "2025-03-04", "319268.25"]
    assert [(name, text) for name in names for text in others if is_personal(name, text)] == []
    ordinary = ["account_type", "card_brand", "cell_id", "last_contact", "spend_per_account", "views_mobile", "acc"]
    assert [name for name in ordinary if is_personal(name, "31926812")] == []


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("last_name", "Doe", True),
        ("CustomerName", "J. Doe", True),
        ("billing_address", "1 Main Street", True),
        ("address_line_1", "Hauptstraße 12", True),
        ("has_surname", "true", False),
        ("product_name", "Lantern", False),
        ("address_state", "NY", False),
        ("years_at_address", "12", False),
        ("same_address", "unknown", False),
    ],
)
def test_a_columns_name_tells_peoples_names_and_addresses(column, value, expected):
    assert is_personal(column, value) == expected
