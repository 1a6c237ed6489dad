"""Brings the warnings of reading and writing files to the console's operator."""

import logging

from maskraster.app.desk.notices import Board


class Cautions(logging.Handler):
    """Posts each warning on the board, where it stays until it is dismissed."""

    def __init__(self, board: Board) -> None:
        super().__init__(logging.WARNING)
        self._board = board

    def emit(self, record: logging.LogRecord) -> None:
        self._board.tell(record.getMessage())
