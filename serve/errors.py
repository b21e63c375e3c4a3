"""The one kind of error that a user is meant to read."""


class InputError(Exception):
    """Something that the user can mend. The message names the cause and the remedy, and has no traceback."""
