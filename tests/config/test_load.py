import json
import subprocess
import sys
from datetime import date, timedelta

import jsonschema
import pytest
import yaml

from drift_lib.config import load, parse
from drift_lib.config.problems import ConfigError
from drift_lib.config.schema import SCHEMA_FILE, json_schema
from drift_lib.errors import UserError

LEAST = "name: m\nsource: {path: data/}\ntimestamp: ts\nreference: {from: 2025-01-06, to: 2025-03-30}\n"
FULL = f"""{LEAST}id: 7
delay: 2h
bins: {{amount: [0, 1e3, .inf]}}
contract:
  country: &rule {{values: [NO, on, 01234, 1.10, 0, 1, None, true], required: yes}}
  12: {{<<: *rule, mostly: 0.90}}
model: {{score: p, threshold: 0.20}}
labels: {{source: {{url: "sqlite:///labels.db", table: t}}, column: y, positive: 1, missing_means: 0}}
suite: ../suite.json
holidays: NO
events: [{{from: 2025-05-01, to: 2025-05-02T12:00, name: sale}}]
notify:
  - url: ${{HOOK}}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "m.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "m.yaml")

    return read


def test_values_mean_what_they_say(read):
    config = read("\ufeff" + FULL.replace("\n", "\r\n"))
    assert config.contract["country"].values == ("NO", "on", "01234", "1.10", "0", "1", "None", True)
    assert (config.contract["12"].required, config.contract["12"].mostly) == (True, 0.9)
    assert (config.id, config.delay, config.reference.first) == (("7",), timedelta(hours=2), date(2025, 1, 6))
    assert config.bins["amount"] == (0, 1000, float("inf"))
    assert (config.model.threshold, config.labels.positive, config.labels.missing_means) == (0.2, "1", 0)
    assert config.holidays.country == "NO"


def test_paths_are_relative_to_the_file(read, tmp_path):
    config = read(FULL)
    assert (config.source.path, config.suite) == (str(tmp_path / "data"), str(tmp_path.parent / "suite.json"))
    assert config.labels.source.url == f"sqlite:///{tmp_path}/labels.db"
    assert read(LEAST.replace("data/", "'s3://bucket/data'")).source.path == "s3://bucket/data"


def test_variables_are_expanded_except_in_secrets(read, monkeypatch):
    monkeypatch.setenv("HOOK", "hunter2")
    monkeypatch.setenv("DAYS", "3")
    config = read(FULL + "lookback: ${DAYS}\nheartbeat: ${UNSET}\n")
    assert (config.lookback, config.notify[0].url, config.heartbeat) == (3, "${HOOK}", "${UNSET}")


def test_a_key_with_nothing_under_it_is_left_out(read):
    assert read(LEAST + "notify:\n#  - url: x\n").notify == ()


def test_every_problem_is_reported_with_its_line(read, tmp_path):
    with pytest.raises(ConfigError) as caught:
        read(
            "name: m\nsource:\n  path: a\n  smaple: 0.1\ntimestmap: ts\nwindow: days\nname: n\ndelay: ${UNSET}\n"
            "layers:\n  - schema\n  - shema\nreference: {from: 2025-02-30}\nthreshold: 1\nlookback: many\n"
        )
    expected = {
        4: "`source.smaple` is not a known key. Did you mean 'sample'?",
        5: "Did you mean 'timestamp'?",
        6: "Did you mean 'day'?",
        7: "`name` is already given on line 1",
        8: "UNSET is not set",
        11: "Did you mean 'schema'?",
        12: "'2025-02-30' is not a date",
        13: "It belongs under `model`",
        14: "`lookback` should be a whole number",
    }
    for problem, (line, words) in zip(caught.value.problems, expected.items(), strict=True):
        assert problem.startswith(f"{tmp_path / 'm.yaml'}:{line}: ")
        assert words in problem


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a monitor"),
        ("a,b\n1,2\n", "is not a monitor"),
        (b"PAR1\xff", "not UTF-8"),
        ("name: \x01", "control characters"),
        ("name: m\n", "`source` is missing"),
        (LEAST + "labels: {column: y}\n", ":5: `labels` needs `model`"),
        (LEAST + "notify: [{url: ${HOOK}}]\n", ":5: .*put quotes"),
        (LEAST + "\towner: x\n", "not tabs"),
        (LEAST + "---\n" + LEAST, ":5: A second document"),
        (LEAST + "owner: &a [*a]\n", "anchor"),
        (LEAST.replace("path: data/", "table: t"), "needs one of `url` and `connection`"),
        (LEAST.replace("data/", "'s3://id:hunter2@bucket/data'"), ":2: .*credentials in its environment"),
        (BOMB, "past the limit"),
        ("a: " + "[" * 100_000, "past the limit|nesting"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_refusals(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize("line", ['notify: [{url: "x://hunter2}]', "notify: x://hunter2", "notify: [x://hunter2]"])
def test_no_problem_repeats_a_secret(read, line):
    with pytest.raises(UserError) as caught:
        read(LEAST + line)
    assert "hunter2" not in str(caught.value)


def test_settings_from_python_are_not_changed(tmp_path):
    settings = yaml.safe_load(LEAST + "contract: {x: {values: [0, 1, 2]}}")
    config = parse(settings, tmp_path)
    assert (config.source.path, config.contract["x"].values) == (str(tmp_path / "data"), ("0", "1", "2"))
    assert settings["source"] == {"path": "data/"}


def test_loading_imports_no_array_library(read, tmp_path):
    read(LEAST)
    script = "import sys; from drift_lib.config import load; load('m.yaml'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).split()
    assert not {"numpy", "pyarrow", "sqlalchemy"} & set(modules)


def test_the_shipped_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_text()) == json_schema(), "run: python -m drift_lib.config.schema"


def test_the_schema_takes_short_forms_and_refuses_unknown_keys():
    settings = json.loads(json.dumps(yaml.safe_load(LEAST + "holidays: [2025-01-01]\nid: [a, 1]"), default=str))
    jsonschema.validate(settings, json_schema())
    with pytest.raises(jsonschema.ValidationError, match="windwo"):
        jsonschema.validate(settings | {"windwo": "day"}, json_schema())
