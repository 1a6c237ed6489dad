"""The error that an operator can act on."""


class UserError(Exception):
    """Its message names the cause and the remedy, and is shown without a traceback."""
