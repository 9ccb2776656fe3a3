"""Reading what can still be read of a monitor file that does not load: its name, and whom to tell."""

import re
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from drift_lib.config.document import UnreadableYaml, read_document
from drift_lib.config.loading import read_text
from drift_lib.config.monitor import NAME_PATTERN, MonitorConfig
from drift_lib.config.notify import Channel
from drift_lib.errors import UserError

_BEFORE_TOP_KEY = re.compile(r"^(?=[^\s#\-\]}])", re.MULTILINE)
_ADDRESS = re.compile(r"""\b(url|connection) *: *['"]?((?:\$\{\w+\}|[^\s'"}\]])+)""")
_LIKENESS = 0.75  # from 0 to 1: `notfy` and `Notify` are this close to `notify`, and no other key is


class Remains(NamedTuple):
    name: str | None
    channels: tuple[Channel, ...]


def salvage(path: str | Path) -> Remains:
    try:
        text = read_text(path, errors="replace")
    except UserError:
        return Remains(None, ())
    settings = _parsed(text)
    if not isinstance(settings, dict):
        settings = _section_by_section(text)
    name = _near(settings, "name", MonitorConfig.model_fields)
    is_name = isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)
    return Remains(name if is_name else None, channels_among(_near(settings, "notify", MonitorConfig.model_fields)))


def channels_among(entries: Any) -> tuple[Channel, ...]:
    """Return the channels of a `notify` section that have an address, each without its faulty keys."""
    listed = entries if isinstance(entries, list) else [entries]
    return tuple(channel for entry in listed if (channel := _channel(entry)))


def _channel(entry: Any) -> Channel | None:
    given = {"url": entry} if isinstance(entry, str) else entry
    if not isinstance(given, dict):
        return None
    channel = None
    accepted: dict[str, Any] = {}
    for key in Channel.model_fields:  # which begin with the two kinds of address
        if (value := _near(given, key, Channel.model_fields)) is not None:
            with suppress(ValidationError):
                channel = Channel.model_validate(accepted | {key: value})
                accepted[key] = value
    return channel


def _near(section: dict[str, Any], key: str, known_keys: Iterable[str]) -> Any:
    """Return the value of a key, or that of an unknown key that looks like a slip for it."""
    unknown = section.keys() - set(known_keys)
    slips = get_close_matches(key, unknown, n=1, cutoff=_LIKENESS)
    return section.get(key, section[slips[0]] if slips else None)


def _section_by_section(text: str) -> dict[str, Any]:
    """Read each top-level key alone, so that a syntax error costs only the section that it is in."""
    settings: dict[str, Any] = {}
    for section in _BEFORE_TOP_KEY.split(text):
        parsed = _parsed(section)
        if isinstance(parsed, dict):
            settings = parsed | settings
        elif key := re.match(r"\w+", section):
            settings.setdefault(key[0], _addresses(section))
    return settings


def _addresses(section: str) -> list[dict[str, str]]:
    """Find the addresses of channels in text that is not YAML."""
    lines = [line for line in section.splitlines() if not line.lstrip().startswith("#")]
    return [{key: address.rstrip(",")} for key, address in _ADDRESS.findall("\n".join(lines))]


def _parsed(text: str) -> Any:
    try:
        return read_document(text).value
    except UnreadableYaml:
        return None
