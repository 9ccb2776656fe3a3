import numpy as np
import pytest

from drift_lib.judge.phases import Phase, Phases, Signals

# What one window says. Capital letters are changes that matter.
WINDOWS = {
    ".": {},
    "?": {"judged": False},
    "b": {"broke": True},
    "s": {"shows": True},
    "B": {"broke": True, "matters": True},
    "S": {"shows": True, "matters": True},
    "H": {"shows": True, "matters": True, "harmless": True},
}
LETTERS = {Phase.NORMAL: "n", Phase.MOVED: "m", Phase.FAULT: "f"}


@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        ("..BSS...", "nnFffffn"),  # A capital letter is a page.
        ("bss...", "mmmmmn"),
        ("bsssssss.", "mmmmmmmnn"),
        ("bsSS", "mmFf"),
        ("BSBS", "FfFf"),
        ("B..S...", "Ffffffn"),
        ("B????...", "Fffffffn"),
        ("BSSSSSSSSSSS", "Ffffffffffff"),
        ("BSSH.", "Fffnn"),
        ("Bbs", "Fff"),
    ],
)
def test_each_run_of_windows_gives_its_phases(windows, expected):
    phases, found = Phases.blank(1), ""
    for window in windows:
        said = dict.fromkeys(Signals._fields, False) | {"judged": True} | WINDOWS[window]
        moved = phases.advance(Signals(**{name: np.array([value]) for name, value in said.items()}))
        letter = LETTERS[Phase(phases.phase[0])]
        found += letter.upper() if moved.paged[0] else letter
    assert found == expected
