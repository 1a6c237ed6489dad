"""The errors whose message is meant for the operator. Any other is a fault of the program."""

from maskraster.config.errors import UserError
from maskraster.recon.arrays import DivergedError, InputError

MISTAKES = (UserError, InputError, DivergedError)
