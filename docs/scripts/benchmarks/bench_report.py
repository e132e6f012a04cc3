"""`report` on small and large inputs."""

import json
from collections.abc import Iterable
from itertools import chain, islice

from tests.report.made_up import run_rows, sweep_rows


def one_run(clips: int) -> Iterable[dict]:
    """No speakers, so the interval must resample every clip."""
    rows = run_rows(clips=min(clips, 10_000))
    return (rows[number % len(rows)] | {"id": f"calls/{number}", "speaker": None} for number in range(clips))


def interleaved(clips: int) -> Iterable[dict]:
    """100 runs, as after `shuf`: no row shares its run with the one before."""
    rows = list(sweep_rows(clips=200))
    batch = list(chain.from_iterable(rows[start::200] for start in range(200)))
    copies = (row | {"id": f"{row['id']}/{copy}"} for copy in range(clips) for row in batch)
    return islice(copies, clips)


def run(bench):
    inputs = {
        "10 rows": (one_run(10), "table"),
        "1,000 rows": (one_run(1000), "table"),
        "a million rows of one run": (one_run(1_000_000), "table"),
        "a million rows of 100 runs, shuffled": (interleaved(1_000_000), "table"),
    }
    for name, (rows, form) in inputs.items():
        with (bench.scratch / "rows.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        print(f"report, {name}: {bench.sertool(f'report rows.jsonl --format {form}')}")
