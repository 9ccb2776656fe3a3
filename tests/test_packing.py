"""Any process can read any stored record."""

import re
import subprocess
import sys
from pathlib import Path

import drift_lib


def test_every_stored_class_is_found_by_a_process_that_has_imported_none():
    sources = "".join(path.read_text() for path in Path(drift_lib.__file__).parent.rglob("*.py"))
    names = re.findall(r"^@(?:stored|statement)\n(?:@.*\n)*class (\w+)", sources, re.MULTILINE)
    code = "import sys; from drift_lib.records import stored_class; [stored_class(name) for name in sys.argv[1:]]"
    assert {"CheckKey", "HashedCategoryBins", "PageTitle"} < set(names)
    subprocess.run([sys.executable, "-c", code, *names], check=True)
