import pytest

from drift_lib.sources.driver_errors import first_line, without_values

WRITTEN = 'mysql://host/shop SELECT merchant FROM "Sales"."payments"'


class DataError(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (Exception('relation "Sales.payments" does not exist\nLINE 1'), 'relation "Sales.payments" does not exist'),
        (Exception(1146, "Table 'shop.payments' doesn't exist"), "Table 'shop.payments' doesn't exist"),
        (Exception("Bad column 'merchant' with text 'Joe's Bar'"), "Bad column 'merchant' with text (a value)"),
        (Exception("Numeric value 'ale' is not recognized"), "Numeric value (a value) is not recognized"),
        (Exception('Cannot read "two\nlines"'), "Cannot read (a value)"),
        (DataError("date field value out of range: 1980-02-31"), "date field value out of range"),
    ],
)
def test_names_are_repeated_and_values_are_not(error, expected):
    assert without_values(first_line(error), error, WRITTEN) == expected
