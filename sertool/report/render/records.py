"""JSON and CSV, for scripts. Every score is in percent."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sertool.formats.jsonlines import Row
from sertool.formats.versions import REPORT
from sertool.report.configurations import Configuration
from sertool.report.estimates import Estimate
from sertool.report.failures import build_failure_notes
from sertool.report.notes import notes
from sertool.report.published import matching
from sertool.report.recordings import Recording, Recordings
from sertool.report.render.spreadsheet import csv_line
from sertool.report.results import Result
from sertool.report.summary import Summary
from sertool.report.suspects import Suspect
from sertool.scoring.metrics import METRICS

DECIMALS = 4
_MARKS = ("used_target_audio", "include_seen", "used_target_labels", "oracle")
_RECORDING_COLUMNS = ("path", "channel", "duration", "speech", "utterances")
_STATUS_COLUMNS = ("no_speech", "cut_off", "error", "run", "speaker", "modified")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return round(value, DECIMALS) + 0.0 if isinstance(value, float) else value


def _scores(scores: dict[str, Estimate], parts: tuple[str, ...] = ("deviation", "interval", "by_seed")) -> Row:
    row: Row = {}
    for metric in METRICS:
        estimate = scores.get(metric)
        row[metric] = estimate and estimate.value
        row |= {f"{metric}_{part}": estimate and getattr(estimate, part) for part in parts}
    return _rounded(row)


def _ccc(estimate: Estimate) -> Row:
    parts = ("deviation", "interval", "by_seed")
    return _rounded({"ccc": estimate.value} | {f"ccc_{part}": getattr(estimate, part) for part in parts})


def _ratings(result: Result) -> Row:
    counts = ("clips", "speakers", "resampled", "unrated")
    return {name: _ccc(one.ccc) | {at: getattr(one, at) for at in counts} for name, one in result.ratings.items()}


def _group(group: Result) -> Row:
    about = {"clips": group.counts, "speaker_count": group.speaker_count, "resampled": group.resampled}
    details = {"recall": _rounded(group.recall), "predictions": group.predictions, "ratings": _ratings(group)}
    return about | _scores(group.scores) | details


def _difference(result: Result, difference: dict[str, Estimate]) -> Row | None:
    baseline = {"baseline": result.baseline, "same_solver": result.same_solver}
    return baseline | _scores(difference, ("interval",)) if difference else None


def _identity(configuration: Configuration) -> Row:
    fields = configuration.fields
    leading = {name: fields[name] for name in ("method", "features", "protocol", "name", "shots", *_MARKS)}
    leading["solver"] = configuration.solver
    return {"label": configuration.label, **leading, "synthetic": configuration.synthetic, "configuration": fields}


def _result(result: Result) -> Row:
    published = [
        {"source": paper.name, "reduced": bool(result.reduced), "accuracy": paper.figures(result.cell.published_name)}
        for paper, _ in matching([result])
    ]
    runs = sorted(result.runs.values(), key=lambda run: (run["seed"], run["fold"] or 0, json.dumps(run)))
    about = {
        "scenario": result.cell.scenario,
        "sources": result.cell.task.sources,
        "corpora": result.corpora,
        "model_classes": result.cell.task.classes,
        "synthetic": result.synthetic,
        "reduced": result.reduced,
        "left_out": result.left_out,
        "seeds": result.seeds,
        "chosen": [{name: run[name] for name in ("seed", "fold", "chosen")} for run in runs if run["chosen"]],
        "clips": result.counts,
        "speaker_count": result.speaker_count,
    }
    details = {
        "resampled": result.resampled,
        "commonest": result.commonest and dict(zip(("class", "uar", "accuracy"), result.commonest, strict=True)),
        "calibration_error": result.calibration_error,
        "surest": [each._asdict() for each in result.surest],
        "ratings": _ratings(result),
        "by": {field: {name: _group(one) for name, one in groups.items()} for field, groups in result.groups.items()},
        "difference": _difference(result, result.difference),
        "published": published[0] if published else None,
        "recall": result.recall,
        "classes": result.classes,
        "confusion": result.confusion,
        "predictions": result.predictions,
        "genders": {name: score._asdict() for name, score in result.genders.items()},
        "speakers": {name: score._asdict() for name, score in result.speakers.items()},
    }
    return _identity(result.cell.configuration) | about | _scores(result.scores) | _rounded(details)


def _recording(line: Recording) -> Row:
    peaks = {
        name: {field: value for field, value in peak._asdict().items() if field != "text" or value}
        for name, peak in line.peaks.items()
    }
    return _rounded(line._asdict() | {"peaks": peaks})


def _means(summary: Summary) -> list[Row]:
    means: dict[Configuration, Row] = {
        configuration: _identity(configuration)
        | {"scenarios": grid.scenarios, "same_classes": mean.same_classes, "ratings": {}}
        | _scores(mean.scores)
        | {"difference": _difference(grid.lines[configuration][grid.scenarios[0]], mean.difference)}
        for grid in summary.grids
        for configuration, mean in grid.means.items()
    }
    for name, grids in summary.rating_grids.items():
        for grid in grids:
            for configuration, mean in grid.means.items():
                unscored: Row = {"scenarios": grid.scenarios, "same_classes": None, "ratings": {}, "difference": None}
                item = means.setdefault(configuration, _identity(configuration) | unscored | _scores({}))
                item["ratings"][name] = _ccc(mean.scores[name]) | {"scenarios": grid.scenarios}
    return [*means.values()]


def record(summary: Summary) -> Row:
    results = [_result(result) for result in summary.results]
    headline = _scores(summary.headline, ("interval",))
    for mark in ("used_target_labels", "oracle"):
        headline[mark] = any(result[mark] for result in results)
    headline["ratings"] = {name: _ccc(estimate) for name, estimate in summary.rating_headline.items()}
    lists = {"results": results, "means": _means(summary)}
    lists["suspects"] = [_rounded(suspect._asdict()) for suspect in summary.suspects]
    lists["recordings"] = [*map(_recording, summary.recordings.lines())] if summary.recordings else []
    lists["failures"] = [failure._asdict() for failure in summary.failures]
    return {"format": REPORT, **headline, **lists, "notes": notes(summary) + build_failure_notes(summary.failures)}


def render_json(summary: Summary) -> str:
    return json.dumps(record(summary), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _flat_scores(scores: Row, prefix: str = "") -> Row:
    row: Row = {}
    for metric in METRICS:
        low, high = scores.get(f"{metric}_interval") or (None, None)
        row[prefix + metric] = scores.get(metric)
        if not prefix:
            row[f"{metric}_deviation"] = scores[f"{metric}_deviation"]
        row |= {f"{prefix}{metric}_low": low, f"{prefix}{metric}_high": high}
    return row


def _flat(item: Row) -> Row:
    """One result, or one mean, as a line of CSV."""
    row = {"label": item["label"], "scenario": item.get("scenario", "mean")}
    row |= {name: item[name] for name in ("method", "features", "protocol")}
    row |= {name: item[name] for name in ("used_target_audio", "include_seen", "synthetic")}
    difference = item["difference"] or {}
    row |= _flat_scores(item) | {"baseline": difference.get("baseline")} | _flat_scores(difference, "difference_")
    row |= {name: item.get(name) for name in ("used_target_labels", "oracle", "name", "shots", "same_classes")}
    for name, rating in item["ratings"].items():
        low, high = rating["ccc_interval"] or (None, None)
        row |= {f"ccc_{name}": rating["ccc"], f"ccc_{name}_low": low, f"ccc_{name}_high": high}
    if "scenario" not in item:
        return row
    row |= {name: "+".join(item[name]) for name in ("sources", "reduced", "model_classes")}
    row |= {"seeds": len(item["seeds"])} | {f"clips_{kind}": count for kind, count in item["clips"].items()}
    row |= {name: item[name] for name in ("left_out", "resampled", "speaker_count", "calibration_error")}
    row |= {f"commonest_{name}": (item["commonest"] or {}).get(name) for name in ("class", "uar", "accuracy")}
    published = item["published"]["accuracy"] if item["published"] else {}
    row["published_accuracy"] = published.get(
        item["method"] + " pre-trained" * bool(item["configuration"]["pretrained"])
    )
    row |= {f"recall_{name}": recall for name, recall in item["recall"].items()}
    row |= {f"gender_uar_{name}": score["uar"] for name, score in item["genders"].items()}
    return row | {f"predicted_{name}": count for name, count in item["predictions"].items()}


def _flat_groups(result: Row) -> Iterator[Row]:
    """The groups of `--by`, with nothing left in them that was measured on the whole result."""
    of_the_whole: Row = {
        "difference": None,
        "commonest": None,
        "calibration_error": None,
        "published": None,
        "genders": {},
    }
    for field, groups in result["by"].items():
        for name, group in groups.items():
            yield _flat(result | of_the_whole | group) | {"by": field, "group": name}


def _flat_recording(line: Recording, recordings: Recordings) -> Row:
    row: Row = {name: getattr(line, name) for name in _RECORDING_COLUMNS}
    row |= {f"share_{name}": line.shares.get(name) for name in recordings.classes}
    row |= {f"peak_{name}": line.peaks[name].start if name in line.peaks else None for name in recordings.classes}
    row |= {f"score_{name}": line.scores.get(name) for name in recordings.classes}
    row |= {f"rating_{name}": line.ratings.get(name) for name in recordings.ratings}
    return _rounded(row | {name: getattr(line, name) for name in _STATUS_COLUMNS})


def render_csv(summary: Summary) -> Iterator[str]:
    """A CSV file is one table: the list that was asked for, or else the scores, or else the recordings."""
    recordings = summary.recordings
    rows: Iterable[Row]
    if not summary.results:
        rows, columns = [], [*_RECORDING_COLUMNS, *_STATUS_COLUMNS]
    elif summary.suspects:
        rows, columns = (_rounded(suspect._asdict()) for suspect in summary.suspects), [*Suspect._fields]
    elif recordings and (recordings.sort or not (summary.judged or summary.results[0].groups)):
        rows = (_flat_recording(line, recordings) for line in recordings.lines())
        columns = [*_flat_recording(recordings.line(0), recordings)]
    else:
        report = record(replace(summary, recordings=None))
        rows = [_flat(item) for item in report["results"] + report["means"]]
        rows += [group for result in report["results"] for group in _flat_groups(result)]
        columns = list(dict.fromkeys(name for row in rows for name in row))
    yield csv_line(columns)
    yield from (csv_line(map(row.get, columns)) for row in rows)
