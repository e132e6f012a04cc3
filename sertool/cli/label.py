from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Quiet, print_path


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PAGE", help="The HTML file to write.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PREDICTIONS", help="Predictions or manifests. Default: rows on stdin."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="The number of utterances to select.")] = 60,
    quiet: Quiet = False,
) -> None:
    """Make a page for labelling utterances by ear.

    The page contains the audio of the selected utterances, and needs no server or network. It saves a labels.csv
    for `fetch --from`. Prints the page's path.

    \b
    Examples:
      sertool label calls.jsonl -o label.html
      sertool fetch mine --from labels.csv | sertool adapt -o mine.safetensors
    """
    from sertool.formats.atomic import output_file
    from sertool.steps.label import write_labelling_page

    write_labelling_page(sources or [], output, count=count)
    if output_file(output):
        print_path(output)
