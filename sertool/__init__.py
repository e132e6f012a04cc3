"""Speech emotion recognition. `sertool.load()` gives a recogniser, and `sertool.steps` a function for each command."""

from __future__ import annotations

from sertool.errors import SertoolError

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from os import PathLike

    from sertool.inference.recogniser import Recogniser

__all__ = ["SertoolError", "load"]


def load(
    model: str | PathLike[str] | None = None, *, classes: Sequence[str] = (), encoders: Sequence[str] = (),
    device: str = "auto", precision: str = "auto", class_prior: Mapping[str, float] | None = None,
    context: bool = True, num_speakers: int | None = None, segments: str | PathLike[str] | None = None,
) -> Recogniser:  # fmt: skip
    """The built-in model, or a file from `train` or `adapt`, with its encoder. The options are those of `predict`."""
    from sertool.inference.recogniser import Recogniser
    from sertool.models.loading import load_model

    recogniser = Recogniser(
        load_model(model),
        classes,
        encoders,
        device,
        precision,
        class_prior=class_prior,
        context=context,
        num_speakers=num_speakers,
        segments=segments,
    )
    _ = recogniser.pipeline  # now, so that no call or thread waits for it
    return recogniser
