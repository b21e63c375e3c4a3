"""The errors that a user is meant to read. Each takes only its message, so it can be pickled."""


class InputError(Exception):
    """Something that the user can fix. The message names the cause and the remedy.

    The commands print it without a traceback. Catch this type to catch all the others.
    """


class ParameterError(InputError):
    """A parameter does not exist, or its value is not allowed."""


class LabelError(InputError):
    """An answer names an id or a class that does not exist, or that could mean two things."""


class UnreadableImage(InputError):
    """An image is missing, damaged, too large or not in a supported format."""
