"""Numbers and lists as a message or a caption words them."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(items: Sequence[object], shown: int = 5) -> str:
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + more


def screenful(lines: Sequence[str], shown: int = 20) -> list[str]:
    """The first lines of a long list, and its last, which sums it up."""
    return (
        list(lines)
        if len(lines) <= shown
        else [*lines[: shown - 2], f"... and {len(lines) - shown + 1:,} more", lines[-1]]
    )


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
