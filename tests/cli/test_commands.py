"""The command from outside: its output, its exit status, and its one-sentence errors."""

import json
import subprocess
import sys

import pytest
import yaml

from drift_lib import cli
from tests.worlds import day, during, payments, settings


@pytest.fixture
def drift(tmp_path, monkeypatch, capsys):
    rows = payments(6)
    rows.loc[during(rows, 3, 5), "merchant"] = "\x1b[31m[bold]new"
    rows.to_parquet(tmp_path / "rows.parquet")
    rows[during(rows, -14, -8)].to_csv(tmp_path / "a.csv", index=False)
    rows[during(rows, -7, -1)].to_csv(tmp_path / "same.csv", index=False)
    rows[during(rows, -1, 5)].to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(settings(source={"path": "rows.parquet"}), sort_keys=False))
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["drift", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return call


def test_compare_ranks_features_and_gates(drift):
    status, out, _ = drift("compare", "a.csv", "b.csv")
    assert (
        status == 0 and out.splitlines()[1].split()[:2] == ["critical", "merchant"] and "Classifier (critical)" in out
    )
    assert drift("compare", "a.csv", "b.csv", "--fail-on", "critical")[0] == 3
    assert drift("compare", "a.csv", "same.csv", "--fail-on", "warning")[0] == 0


def test_compare_prints_strict_json_in_the_unit_asked_for(drift):
    out = drift(
        "compare", "a.csv", "b.csv", "--json", "--unit", "nats", "--layers", "univariate", "--bins", "age=0,40,200"
    )[1]
    found = {(each["subject"], each["metric"]): each for each in json.loads(out, parse_constant=pytest.fail)}
    assert found["age", "js_divergence"]["unit"] == "nats" and found["age", "js_divergence"]["layer"] == "univariate"
    assert {each["bin"] for each in found["age", "js_divergence"]["detail"]["bins"]} <= {"< 0", "0 to 40", "40 to 200"}


def test_from_fit_to_prune(drift):
    assert "4 features" in drift("fit", "shop.yaml")[1]
    assert f"5 windows from {day(0)} to {day(4)}" in drift("backfill", "shop.yaml", "--to", day(4))[1]
    status, out, _ = drift("run", "shop.yaml", "--window", day(5), "--fail-on", "critical")
    assert status == 3 and "merchant=\\x1b[31m[bold]new 0% -> 100%" in out and "\x1b" not in out
    assert "part of JSD (bits)" in drift("explain", "shop.yaml", "merchant")[1]
    assert f"{day(3)}  schema" in drift("backtest", "shop.yaml")[1]
    assert drift("accept", "shop.yaml", "--from", day(3), "--features", "merchant")[1].startswith("Reference 2")
    assert drift("prune", "shop.yaml", "--before", day(2))[1] == "Pruned 2 windows.\n"


def test_check_lists_every_problem_by_line_and_tells_what_an_edit_refits(drift, tmp_path):
    file = tmp_path / "shop.yaml"
    good = file.read_text()
    assert drift("check", file)[0] == 0 and not (tmp_path / "warehouse.db").exists()
    file.write_text(good + "features: [amount, agee]\nsegments: [contry]\n")
    status, _, err = drift("check", "shop.yaml")
    assert status == 2 and err.splitlines() == [
        "shop.yaml:9: The source has no column 'agee'. Did you mean 'age'?",
        "shop.yaml:10: The source has no column 'contry'. Did you mean 'country'?",
    ]
    file.write_text(good)
    drift("fit", file)
    file.write_text(good + "segments: [country]\n")
    assert "Fits the new segments: country." in drift("check", file)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gone.yaml"], "gone.yaml cannot be read"),
        (["run", "shop.yaml", "--window", "yesterday"], "is not a date"),
        (["run", "shop.yaml", "--window", "2999-01-01"], "no complete window"),
        (["backfill", "shop.yaml", "--from", "2025-03-02", "--to", "2025-03-01"], "ends before it begins"),
        (["backtest", "shop.yaml"], "no history of shop"),
        (["fit", "shop.yaml", "--version", "v2"], "--reference FILE"),
        (["compare", "a.csv", "gone.csv"], "gone.csv"),
        (["compare", "a.csv", "b.csv", "--bins", "age"], "--bins takes"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(drift, arguments, message):
    status, out, err = drift(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_every_command_has_an_example():
    assert all("Example: drift " in command.callback.__doc__ for command in cli.app.registered_commands)


def test_help_loads_no_heavy_library():
    code = "import sys, drift_lib.cli; print(*{'numpy', 'pyarrow', 'pydantic', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_sqlite_warehouse_is_one_whole_file_when_a_command_has_ended(drift, tmp_path):
    command = [sys.executable, "-c", "from drift_lib.cli import main; main()", "backfill", "shop.yaml"]
    subprocess.run(command, check=True, capture_output=True)
    assert [path.name for path in tmp_path.glob("warehouse.db*")] == ["warehouse.db"]
