"""`--fail-under`: a floor that clips cannot get a model over by going unscored."""

from sertool.errors import SertoolError
from sertool.report.render.records import DECIMALS
from sertool.report.summary import Summary
from sertool.report.text import printable


def check_floor(summary: Summary, floor: float) -> None:
    if not summary.results:
        raise SertoolError(f"--fail-under {floor:g}: no rows, so there is no UAR")
    for result in summary.results:
        counts, subject = result.counts, printable(result.cell.subject)
        if not result.scores:
            raise SertoolError(f"--fail-under {floor:g}: no clip could be scored, so there is no UAR: {subject}")
        if counts["failed"] + counts["other_class"] > counts["scored"]:
            raise SertoolError(
                f"--fail-under {floor:g}: most clips were not scored ({counts['scored']:,} scored, "
                f"{counts['failed']:,} failed, {counts['other_class']:,} outside the model's classes): {subject}"
            )
    worst = min(summary.results, key=lambda result: result.strict_uar)
    if (uar := round(worst.strict_uar, DECIMALS)) < floor:
        how = ", with failed clips counted as wrong," * bool(worst.counts["failed"])
        raise SertoolError(f"UAR {uar:g}{how} is under {floor:g}: {printable(worst.cell.subject)}")
