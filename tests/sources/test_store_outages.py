"""A store that fails is never taken for a mistake of the user's, nor for fewer rows."""

import errno
import io
import lzma
import zipfile
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import fs

from drift_lib.config import parse
from drift_lib.errors import DriftError, UserError
from drift_lib.model import Span
from drift_lib.sources import json_lines, listing, open_source
from drift_lib.sources.readiness import is_complete
from drift_lib.sources.store_errors import looking_up
from tests.sources.mock_s3 import BUCKET, CUT, serving

SECRET = "hunter2"
ROWS = pd.DataFrame({"x": np.random.default_rng(0).random(3000)})
CSV = ROWS.to_csv(index=False).encode()
JSON_LINES = ROWS.to_json(orient="records", lines=True).encode()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return buffer.getvalue()


FILES = {
    "a.parquet": ROWS.to_parquet(row_group_size=1000),
    "a.csv": CSV,
    "a.csv.gz": pa.compress(CSV, "gzip", asbytes=True),
    "a.csv.xz": lzma.compress(CSV, preset=0),
    "a.csv.zip": zipped(CSV),
    "a.jsonl": JSON_LINES,
    "a.jsonl.zst": pa.compress(JSON_LINES, "zstd", asbytes=True),
}


def replace_from_uri(monkeypatch, from_uri):
    monkeypatch.setattr(fs, "FileSystem", SimpleNamespace(from_uri=from_uri))


@pytest.fixture
def s3(monkeypatch):
    """Arrow tries a request for 6 seconds, whatever AWS_MAX_ATTEMPTS says. The client that is used here tries once."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        system = fs.S3FileSystem(
            access_key="dummy",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{server.server_port}",
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )
        replace_from_uri(monkeypatch, lambda uri: (system, BUCKET + urlsplit(uri).path))
        yield server


def count_rows(path):
    json_lines._key_types.cache_clear()  # so that each call makes the same requests
    return sum(batch.data.num_rows for batch in open_source(path).batches(["x"]))


def outage_of(function, *arguments):
    with pytest.raises(DriftError) as caught:
        function(*arguments)
    assert not isinstance(caught.value, UserError), caught.value
    assert SECRET not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("fault", [503, CUT])
@pytest.mark.parametrize("name", FILES)
def test_whichever_request_fails_it_is_an_outage(s3, name, fault):
    s3.objects[f"rows/{name}"] = FILES[name]
    assert count_rows(s3.address("rows")) == len(ROWS)
    for request in range(s3.requests):
        s3.fail(fault, at=request)
        assert "cannot be read now" in outage_of(count_rows, s3.address("rows"))


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.csv.xz", "a.csv.zip", "a.jsonl.zst"])
def test_a_file_that_is_stored_cut_short_is_a_mistake(s3, tmp_path, name):
    s3.objects[f"rows/{name}"] = FILES[name][:-100]
    (tmp_path / name).write_bytes(FILES[name][:-100])
    for path in (s3.address("rows"), tmp_path / name):
        with pytest.raises(UserError, match="is cut short"):
            count_rows(path)


def test_a_store_that_stays_down_after_the_listing_does_not_make_an_archive_damaged(s3):
    s3.objects["rows/a.csv.gz"] = FILES["a.csv.gz"]
    (file,) = listing.list_files(s3.address("rows"), None)

    def read():
        with file.reading(), file.open() as stream:
            s3.fail(503)
            stream.read()

    assert "cannot be read now" in outage_of(read)


def test_a_prefix_with_nothing_in_it_is_a_mistake(s3):
    with pytest.raises(UserError, match="no data file"):
        count_rows(s3.address("absent"))


def test_a_marker_that_cannot_be_looked_up_is_not_a_missing_one(s3, tmp_path):
    keys = {"name": "m", "source": {"path": "."}, "timestamp": "ts", "reference": {"source": {"path": "."}}}
    config = parse(keys | {"ready": {"marker": s3.address("_SUCCESS")}}, tmp_path)
    assert not is_complete(config, Span(0, 86_400))
    s3.fail(503)
    assert "lake/_SUCCESS cannot be read now" in outage_of(is_complete, config, Span(0, 86_400))


def test_a_region_that_cannot_be_looked_up_is_an_outage(monkeypatch):
    def from_uri(uri):  # Arrow resolves names in C, where a test cannot intervene
        raise OSError(f"When resolving region for {uri}: curlCode: 6, Couldn't resolve host name")

    replace_from_uri(monkeypatch, from_uri)
    assert "cannot be opened now" in outage_of(listing.locate, f"s3://key:{SECRET}@lake/rows")


@pytest.mark.parametrize("path", ["what://lake/rows", "x" * 300])
def test_an_impossible_path_is_a_mistake(path):
    with pytest.raises(UserError):
        open_source(path)


def test_a_token_in_a_stores_message_is_not_repeated():
    def look_up():
        with looking_up("rows"):
            raise OSError(f"Listing 'https://store/rows?sv=1&sig={SECRET}' failed")

    assert outage_of(look_up) == "rows cannot be read now: Listing 'https://store/rows' failed."


@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O"), OSError(errno.ESTALE, "Stale"), pa.ArrowMemoryError()])
def test_a_failing_disk_or_a_full_memory_is_no_damage(tmp_path, error):
    (tmp_path / "a.csv").write_bytes(CSV)
    (file,) = listing.list_files(str(tmp_path), None)

    def read():
        with file.reading():
            raise error

    assert "cannot be read now" in outage_of(read)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.jsonl"])
@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_file_that_is_being_written_again_is_no_mistake(tmp_path, name, change):
    (tmp_path / name).write_bytes(FILES[name])
    batches = open_source(tmp_path).batches(["x"])  # which lists the files
    change(tmp_path / name)
    outage_of(list, batches)
