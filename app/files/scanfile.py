"""The scan file's format: one SQLite database. `scan_writer` appends to it."""

import io
import json
import sqlite3
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app.common.formatting import printable
from maskraster.app.files.scan import COLUMNS, Event, Flag, Reading, Readings, Scan
from maskraster.app.files.trace_store import Loader, TraceStore
from maskraster.config.errors import UserError
from maskraster.config.model import validated
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.recon.plates import Plate
from maskraster.recon.stored_traces import HELD_BYTES

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"MRSC")
BUSY_TIMEOUT_S = 60
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE header (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (name TEXT PRIMARY KEY, zipped_npy BLOB NOT NULL);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, row REAL NOT NULL, col REAL NOT NULL,
    commanded_x_mm REAL NOT NULL, commanded_y_mm REAL NOT NULL, x_mm REAL NOT NULL, y_mm REAL NOT NULL,
    time_s REAL NOT NULL, value REAL, flags INTEGER NOT NULL, segment INTEGER NOT NULL, step INTEGER,
    rest_s REAL NOT NULL, trace BLOB, quadrature REAL
);
CREATE TABLE later_flags (reading INTEGER NOT NULL REFERENCES readings, flags INTEGER NOT NULL);
CREATE TABLE events (at TEXT NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL);
"""
_TRACE_TYPE = "<f8"
COMMITTING = threading.Lock()
"""On POSIX, closing a file drops all of the program's locks on it, so no plain read may overlap a commit."""

Statement = tuple[str, tuple[Any, ...]]


def connect(path: Path) -> sqlite3.Connection:
    """Never read-only: after a kill even a reader must roll the unfinished commit back."""
    return sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, check_same_thread=False)


def migrate(connection: sqlite3.Connection) -> None:
    """Bring an older file to the present format in one transaction, before anything is added to it."""
    if _format(connection) == 1:
        connection.executescript("BEGIN; ALTER TABLE readings ADD quadrature REAL; PRAGMA user_version = 2; COMMIT")


def _format(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def header_statement(name: str, value: Any) -> Statement:
    return "INSERT OR REPLACE INTO header VALUES (?, ?)", (name, json.dumps(value, default=str))


def array_statement(name: str, array: np.ndarray) -> Statement:
    blob = io.BytesIO()
    np.save(blob, array, allow_pickle=False)
    return "INSERT OR REPLACE INTO arrays VALUES (?, ?)", (name, zlib.compress(blob.getvalue(), 1))


def reading_statement(index: int, reading: Reading) -> Statement:
    trace = None if reading.trace is None else np.asarray(reading.trace, _TRACE_TYPE).tobytes()
    # SQLite would store a NumPy scalar, as a lab's own driver may give, as raw bytes.
    where = map(float, (reading.row, reading.col, *reading.commanded, *reading.read_back))
    what = (reading.time_s, reading.value, int(reading.flags), reading.segment, reading.step, reading.rest_s)
    return f"INSERT INTO readings VALUES ({', '.join('?' * 15)})", (index, *where, *what, trace, reading.quadrature)


def flag_statement(index: int, flags: Flag) -> Statement:
    return "INSERT INTO later_flags VALUES (?, ?)", (index, int(flags))


def event_statement(event: Event) -> Statement:
    return "INSERT INTO events VALUES (?, ?, ?)", (event.at, event.kind, printable(event.message))


def initial_statements(scan: Scan) -> list[Statement]:
    """Everything that a scan holds before its first reading."""
    header = {
        "rig": scan.rig.model_dump(mode="json"),
        "recipe": scan.recipe.model_dump(mode="json"),
        "simulated": scan.rig.simulated,
        "started": scan.started,
        "software": scan.software,
        "instruments": scan.instruments,
        "outcome": scan.outcome,
        "conditions": scan.conditions,
    }
    arrays = scan.arrays | ({"plate": scan.plate.cells} if scan.plate else {})
    return [*(header_statement(*item) for item in header.items()), *(array_statement(*item) for item in arrays.items())]


def read_scan(path: str | Path, traces: bool = True) -> Scan:
    """Read a scan file of any released format. Another program may be writing it.

    Parameters
    ----------
    path
        The .scan file. It is not changed.
    traces
        False leaves out a time-domain scan's traces, which is quicker. Otherwise many traces stay in the file
        and are read when they are used, so the file must then stay in its place.

    Returns
    -------
    The whole scan.

    Raises
    ------
    UserError
        If the file cannot be read, is damaged, or comes from a newer release.
    """
    path = Path(path)
    with _reading(path) as connection:
        scan = _parse(path, _fetch(connection, path))
    if traces and "delays_ps" in scan.arrays:
        load = trace_loader(path, scan.started)
        if path.stat().st_size > HELD_BYTES:
            scan.readings.store = TraceStore(load)
        else:
            for number, trace in load(scan.readings.table["id"].tolist()).items():
                scan.readings.store.add(number, trace)
    return scan


def trace_loader(path: Path, started: str) -> Loader:
    """For the scan that started then. Each call is one short transaction."""
    path = path.absolute()

    def load(numbers: list[int]) -> dict[int, np.ndarray]:
        with _reading(path) as connection:
            if (
                json.loads(connection.execute("SELECT json FROM header WHERE name = 'started'").fetchone()[0])
                != started
            ):
                raise UserError(f"{path} has been replaced by another scan, so its traces are gone. Open it again.")
            query = "SELECT id, trace FROM readings WHERE id IN (SELECT value FROM json_each(?)) AND trace NOTNULL"
            rows = connection.execute(query, (json.dumps(numbers),))
            return {number: np.frombuffer(trace, _TRACE_TYPE) for number, trace in rows}

    return load


def read_recipe(path: Path) -> tuple[Recipe, dict[str, Any]]:
    """The recipe alone, also as it is stored."""
    stored = read_header(path).get("recipe", {})
    return validated(Recipe, stored, f"The recipe in {path.name}"), stored


def read_header(path: Path) -> dict[str, Any]:
    """As it is stored, without reading anything else."""
    with _reading(path) as connection:
        return {name: json.loads(text) for name, text in connection.execute("SELECT name, json FROM header")}


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    _check_signature(path)
    try:
        with closing(connect(path)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        raise UserError(f"Cannot read {path}: {error}.") from None
    except sqlite3.DatabaseError, ValueError, LookupError, TypeError, OverflowError, EOFError, zlib.error:
        raise UserError(f"{path} is damaged or cut short. Copy it again from where it came from.") from None


def _check_signature(path: Path) -> None:
    """Read as plain bytes, so that SQLite never touches a file that is not ours."""
    try:
        with COMMITTING, path.open("rb") as file:
            start = file.read(72)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(start) < 72 or not start.startswith(b"SQLite format 3\0"):
        raise UserError(f"{path} is not a scan file, or is cut short.")
    version, application = struct.unpack_from(">I4xI", start, 60)
    if application != APPLICATION_ID:
        raise UserError(f"{path} is a database of another program, not a scan file.")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has scan format {version}, and this maskraster reads up to {FORMAT_VERSION}. Update maskraster."
        )


def _fetch(connection: sqlite3.Connection, path: Path) -> dict[str, Any]:
    """Every table in one short transaction, since an open reader holds the writer up."""
    connection.execute("BEGIN")
    ((size,),) = connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    if path.stat().st_size < size:
        raise sqlite3.DatabaseError("the last page is incomplete")
    queries = {
        "header": "SELECT name, json FROM header",
        "arrays": "SELECT name, zipped_npy FROM arrays",
        "later_flags": "SELECT reading, flags FROM later_flags",
        "events": "SELECT at, kind, message FROM events ORDER BY rowid",
    }
    tables: dict[str, Any] = {name: connection.execute(query).fetchall() for name, query in queries.items()}
    # The quadrature is stored behind the trace, so asking for it would read all traces.
    lacks_y = _format(connection) == 1 or "delays_ps" in dict(tables["arrays"])
    spelled = {"step": "ifnull(step, -1)", "quadrature": "NULL" if lacks_y else "quadrature"}
    columns = ", ".join(spelled.get(name, name) for name in COLUMNS.names or ())
    tables["readings"] = np.fromiter(connection.execute(f"SELECT {columns} FROM readings ORDER BY id"), COLUMNS)
    connection.rollback()
    return tables


def _parse(path: Path, tables: dict[str, Any]) -> Scan:
    header = {name: json.loads(text) for name, text in tables["header"]}
    arrays = {name: np.load(io.BytesIO(zlib.decompress(blob)), allow_pickle=False) for name, blob in tables["arrays"]}
    table, (flagged, flags) = tables["readings"], np.array(tables["later_flags"], np.int32).reshape(-1, 2).T
    np.bitwise_or.at(table["flags"], np.searchsorted(table["id"], flagged), flags)
    recipe = validated(Recipe, header["recipe"], f"The recipe in {path.name}")
    if "plan" not in arrays:
        raise KeyError("plan")
    return Scan(
        rig=validated(Rig, header["rig"], f"The rig in {path.name}"),
        recipe=recipe,
        plate=None if recipe.region else Plate(arrays.pop("plate")),
        started=header["started"],
        software=header["software"],
        instruments=header["instruments"],
        arrays=arrays,
        readings=Readings(table, TraceStore()),
        events=[Event(*event) for event in tables["events"]],
        outcome=header["outcome"],
        conditions=header.get("conditions", {}),
    )
