import gzip

import pytest

from drift_lib.errors import UserError
from drift_lib.values import numbers
from tests.sources.reading import cells, saved

CLEAN = "name,amount,zip\nNA,1234.5,01234\nNone,,99999\nZoë,-0.25,00001\n"


def amounts(source):
    return [value for batch in source.batches(["amount"]) for value in numbers(batch.data.column(0))[0].tolist()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
        CLEAN.replace(",", "|"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "(0.25)"),
        CLEAN.replace("1234.5", "1\u202f234.5").replace("-0.25", "\u221225%"),
        "Sales report\nMade on, Monday\n\n" + CLEAN,
        CLEAN.replace("-0.25", "0.25-"),
        "Sales report,,\n,,\n" + CLEAN + ",,\n,,\n",
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("zip\n", "zip,\n"),
        CLEAN.replace("name,amount,zip", " Name , AMOUNT,Zip "),
        CLEAN.replace("None", "name,amount,zip\nNone"),
        ",name,amount,zip\n0,NA,1234.5,01234\n1,None,,99999\n2,Zoë,-0.25,00001\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    source = saved(tmp_path, content)
    assert [name.lower() for name in source.columns()] == ["name", "amount", "zip"]
    assert cells(source, "name") == ["NA", "None", "Zoë"]
    assert cells(source, "zip") == ["01234", "99999", "00001"]
    assert amounts(source) == pytest.approx([1234.5, float("nan"), -0.25], nan_ok=True)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("amount;b\n1,234;0,5\n", {}, [1.234]),
        ("amount;b\n1.234;0,5\n", {}, [1234]),
        ("amount;b\n1.234;0.5\n", {}, [1.234]),
        ("amount,b\n1.234,x\n", {}, [1.234]),
        ('amount,b\n"1,234",0.5\n', {}, [1234]),
        ("amount;b\n1,234;x\n", {"decimal": ","}, [1.234]),
        ("amount;b\n1,234;x\n", {"decimal": "."}, [1234]),
        ("amount\n1,5\n2,25\n3\n", {}, [1.5, 2.25, 3]),
        ("amount;b\n1,5;2,5\n3,5;4,5\n", {}, [1.5, 3.5]),
        ('amount,b\n"1,234.5",x\n"1,5",y\n', {}, [1234.5, 1.5]),
    ],
)
def test_the_decimal_mark(tmp_path, content, options, expected):
    assert amounts(saved(tmp_path, content, **options)) == expected


def test_a_mark_that_shows_late_holds_for_the_whole_column(tmp_path):
    assert set(amounts(saved(tmp_path, "amount;b\n" + "1,234;x\n" * 400_000 + "0,5;x\n"))) == {1.234, 0.5}


def test_a_type_that_changes_late_loses_no_row(tmp_path):
    found = cells(saved(tmp_path, "amount,b\n" + "1,some text\n" * 250_000 + "n/a,x\n2.5,y\n"), "amount")
    assert (len(found), found[-2:]) == (250_002, ["n/a", "2.5"])


def test_text_is_left_alone(tmp_path):
    source = saved(tmp_path, 'note,0\n"Lisbon, 1,5",1\n"two\nlines",2\n5" disk,3\n')
    assert cells(saved(tmp_path, 'a,b\n1,"closed\n"\n', "b.csv"), "b") == ["closed"]
    assert cells(source, "note") == ["Lisbon, 1,5", "two\nlines", '5" disk']
    assert cells(source, "0") == ["1", "2", "3"]


@pytest.mark.parametrize("content", ["a,b\n", "a,b", "a,b\n\n"])
def test_a_header_alone_is_no_rows(tmp_path, content):
    source = saved(tmp_path, content)
    assert (list(source.columns()), cells(source, "a")) == (["a", "b"], [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(UserError, match="`encoding`"):
        cells(saved(tmp_path, CLEAN.encode(encoding)), "name")
    assert cells(saved(tmp_path, CLEAN.encode(encoding), encoding=encoding), "name")[-1] == "Zoë"


def test_options_overrule_what_the_file_shows(tmp_path):
    assert amounts(saved(tmp_path, "a~b\namount~b\n1~2\n", "x.log", format="csv", delimiter="~", skip_rows=1)) == [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("amount;b\n1,234;x\n", "'1,234'.*`decimal"),
        ("amount;b\n1.234;x\n", "'1.234'.*`decimal"),
        ("amount,b,amount\n1,2,3\n", "2 columns named 'amount'"),
        ("Amount,AMOUNT\n1,2\n", "could be the column"),
        (CLEAN + "Eve,3", "data.csv, row 5, has 2 cells"),
        (CLEAN + "Eve,3,4,5\n", "row 5, has 4 cells"),
        ("amount,b\n1,x\n#2,y,z\n3,z\n", "row 3, has 3 cells"),
        ('amount,b\n1,x\n2,"y\n3,z\n4,z\n', "never closed"),
        ("1.5,2.5\n3.5,4.5\n", "names should be"),
        ("amount,b\n1.5,2,3\n1.5,2,3\n", "data.csv"),
        (",".join(f"c{number}" for number in range(5001)) + "\n", "limit is 5,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        amounts(saved(tmp_path, content))


def test_a_late_fault_is_named(tmp_path):
    rows = "amount,b\n" + "".join(f"{number},x\n" for number in range(400_000))
    with pytest.raises(UserError, match=r"data\.csv\.gz"):
        amounts(saved(tmp_path, gzip.compress(rows.encode(), 1)[:-3000], "data.csv.gz"))
    with pytest.raises(UserError, match="`encoding`"):
        amounts(saved(tmp_path, (rows + "1,é\n").encode("cp1252")))
