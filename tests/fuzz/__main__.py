"""`python -m fuzz [NAME...] --seconds 600`, with tests/ on PYTHONPATH. Exits 1 if a harness finds a fault."""

import argparse
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

from fuzz import NAMES, harness

_LONGEST_INPUT = 4096
_SECONDS_FOR_AN_INPUT = 60  # generous, as it is wall time on a machine that may be busy


def fuzz_here(name, folder, seconds):
    """Never returns: libFuzzer ends the process."""
    import atheris

    logging.disable(logging.WARNING)  # each refusal would be a line
    # The filter types are imported on first use, so the seeds run while imports are still being instrumented.
    with atheris.instrument_imports(include=["sluicegate"]):
        module = harness(name)
        for number, seed in enumerate([*module.SEEDS, *module.FINDINGS]):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
            module.check(seed)
    words = (b'"%s"\n' % b"".join(b"\\x%02x" % byte for byte in word) for word in module.WORDS)
    (folder / "words").write_bytes(b"".join(words))
    options = {
        "max_total_time": seconds,
        "max_len": _LONGEST_INPUT,
        "len_control": 10,  # let inputs grow early: a session runs too few of them to wait
        "timeout": _SECONDS_FOR_AN_INPUT,
        "dict": folder / "words",
        "artifact_prefix": f"{folder}/",
        "print_final_stats": 1,
    }
    atheris.Setup([name, str(folder / "corpus"), *(f"-{key}={value}" for key, value in options.items())], module.check)
    atheris.Fuzz()


def fuzz_apart(name, folder, seconds):
    """Runs one harness in a process of its own, and reports. True if it found nothing."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    log, before = folder / "log", os.times().children_user
    command = [sys.executable, "-m", "fuzz", name, "--here", "--seconds", str(seconds), "--folder", folder.parent]
    with log.open("wb") as output:
        failed = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    text = log.read_text(errors="replace")
    executions = "".join(re.findall(r"number_of_executed_units: (\d+)", text)[-1:]) or "0"
    if failed:
        print(text[-6000:])
    verdict = f"FAILED, see {log}" if failed else "nothing found"
    print(f"{name}: {int(executions):,} inputs in {os.times().children_user - before:.0f} CPU seconds, {verdict}")
    return not failed


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description="Fuzz the parsers with atheris.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--seconds", type=int, default=600, help="for each harness")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for corpora, logs and failing inputs")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in NAMES]:
        parser.error(f"there is no harness {unknown[0]}; choose from {', '.join(NAMES)}")
    if given.seconds < 1:
        parser.error("--seconds must be at least 1")
    run = fuzz_here if given.here else fuzz_apart
    results = [run(name, given.folder / name, given.seconds) for name in given.names or NAMES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
