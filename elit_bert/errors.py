"""The exceptions that the package raises on purpose."""


class ElitBertError(Exception):
    """A failure whose message is complete: the command line prints it and exits with 1."""


class InputError(ElitBertError):
    """The user's file, setting or model is wrong: the command line exits with 2."""


class UnavailableError(ElitBertError):
    """Something had to be downloaded and could not be."""
