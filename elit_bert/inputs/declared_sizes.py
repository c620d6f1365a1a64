"""Check the sizes that a file declares, before anything is built by them."""

from elit_bert.errors import InputError


def check_size(source: object, name: str, size: object, most: int, least: int = 1) -> None:
    if not isinstance(size, int) or not least <= size <= most:
        raise InputError(
            f"{source}: {name} is {size!r:.40}, but must be a whole number from {least} to {most:,}"
        )
