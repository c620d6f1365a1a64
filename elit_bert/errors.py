"""The exceptions that the package raises on purpose."""

from elit_bert.escaping import visible


class ElitBertError(Exception):
    """A failure whose message is complete: the command line prints it and exits with 1."""

    def __str__(self) -> str:
        return visible(super().__str__())  # It may quote a word, a label or a file's name.


class InputError(ElitBertError):
    """The user's file, setting or model is wrong: the command line exits with 2."""


class UnavailableError(ElitBertError):
    """Something had to be downloaded and could not be."""
