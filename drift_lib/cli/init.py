"""`drift init`: from data to a monitor file."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drift_lib.errors import UserError, suggestion

if TYPE_CHECKING:
    from drift_lib.config import SourceConfig
    from drift_lib.setup import Proposal, Question

_VARIABLE = "DRIFT_SOURCE_URL"
_SECRET = re.compile(r"://[^/]*:.*@|[?&][^=]*(pass|pwd|token|secret|key|sig|odbc)", re.I)


def init(
    data: Annotated[str, typer.Argument(help="A file, folder or glob; or a database's URL, with --table.")],
    out: Annotated[Path | None, typer.Option(help="The monitor file to write. Default: named after the data.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, and take the best guesses.")] = False,
    table: Annotated[str | None, typer.Option(help="The database's table.")] = None,
    timestamp: Annotated[str | None, typer.Option(help="The column that tells when a row was scored.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of timestamps that name none.")] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An option of `source`, such as encoding=cp1252.")
    ] = None,
) -> None:
    """Look at a file or table, and write a commented monitor for it.

    Example: drift init scored.csv --out fraud.yaml
    """
    from drift_lib.setup import as_yaml

    config = source_config(data, table, source or [])
    name = _name(out.stem if out else table or (data if config.path else "monitor"))
    out = out or Path(f"{name}.yaml")
    if out.exists():
        raise UserError(f"{out} exists already. Remove it, or name another file with --out.")
    proposal = _propose(config, yes, {"timestamp": timestamp, "timezone": timezone})
    place = _place(config, out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(as_yaml(proposal, name, place), "utf-8")
    except OSError as error:
        raise UserError(f"{out} cannot be written ({error.strerror}). Name another file with --out.") from None
    plan = proposal.schedule
    typer.echo(
        f"Wrote {out}: {len(proposal.features)} features by {plan.window}, "
        f"with {' to '.join(plan.reference)} as the reference."
    )
    if f"${{{_VARIABLE}}}" in place.values():
        typer.echo(f"The address holds a secret, so it is not in the file. Set {_VARIABLE} to it.")
    steps = [["check", str(out)]]
    if plan.rest:
        steps.append(["backfill", str(out), "--from", plan.rest[0], "--to", plan.rest[1]])
    typer.echo("Next:" + "".join(f"\n  drift {shlex.join(step)}" for step in steps))


def source_config(data: str, table: str | None, pairs: list[str]) -> "SourceConfig":
    from pydantic import ValidationError

    from drift_lib.config import SourceConfig

    options: dict[str, Any] = {"table": table} if table else {}
    for key, sign, value in (pair.partition("=") for pair in pairs):
        if not sign or key not in SourceConfig.model_fields:
            hint = suggestion(key, SourceConfig.model_fields)
            raise UserError(f"--source takes an option of `source` and its value, such as encoding=cp1252.{hint}")
        options[key] = value
    in_database = "table" in options or "query" in options
    if not in_database and re.match(r"(postgres|sqlite|duckdb|mysql|mssql|oracle|snowflake)[\w+]*://", data):
        raise UserError("A database has many tables. Name one with --table.")
    if not in_database and (kind := re.search(r"\.(db|sqlite3?|duckdb)$", data)):
        url = f"{'duckdb' if kind[1] == 'duckdb' else 'sqlite'}:///{data}"
        raise UserError(f"That looks like a database. Give it as {url}, and name a table with --table.")
    try:
        return SourceConfig.model_validate(options | {"url" if in_database else "path": data})
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, ("source", *fault["loc"])))
        raise UserError(f"{where}: {fault['msg'].removeprefix('Value error, ')}.") from None


def _name(text: str) -> str:
    """A monitor's name, from the last part of a path that is no pattern."""
    parts = [part for part in re.split(r"[/\\]", text.partition("?")[0]) if not re.search(r"[*\[=@]", part)]
    stems = [re.sub(r"(\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|gz|bz2|zst|xz|zip))+$", "", part) for part in parts]
    names = [re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[:100] for stem in stems]
    return next(filter(None, reversed(names)), "monitor")


def _place(config: "SourceConfig", out: Path) -> dict[str, str]:
    """The data's address as seen from the monitor file, with no secret in it."""

    def relative(path: str) -> str:
        return path if os.path.isabs(path) or path[0] == "~" else Path(os.path.relpath(path, out.parent)).as_posix()

    key, address = ("path", config.path) if config.path else ("url", str(config.url))
    if _SECRET.search(re.sub(r":\$\{\w+\}@", "@", address)) and config.url:
        return {key: f"${{{_VARIABLE}}}"}
    if found := re.fullmatch(r"((?:sqlite|duckdb):///)([^$].*)", address):
        return {key: found[1] + relative(found[2])}
    return {key: relative(address) if config.path and "://" not in address else address}


def _propose(config: "SourceConfig", yes: bool, given: dict[str, str | None]) -> "Proposal":
    from rich.console import Console

    from drift_lib.setup import propose

    status, read = Console(stderr=True).status("Reading the data"), 0

    def progress(rows: int) -> None:
        nonlocal read
        read += rows
        status.update(f"Reading the data: {read:,} rows")

    def ask(question: "Question") -> str | None:
        if given.get(question.key) or yes:
            return given.get(question.key) or question.guess
        status.stop()
        answer = _prompt(question)
        status.start()
        return answer

    with status:
        return propose(config, ask, progress)


def _prompt(question: "Question") -> str | None:
    while True:
        try:
            answer = str(typer.prompt(question.text, question.guess, prompt_suffix=" ", err=True))
        except typer.Abort:
            if sys.stdin.isatty():
                raise
            typer.echo(err=True)
            return question.guess  # in a script, with no one to answer
        if answer in question.choices:
            return answer
        hint = suggestion(answer, question.choices) or f" The choices include {', '.join(question.choices[:20])}."
        typer.echo(f"{answer!r} is not a choice.{hint}", err=True)
