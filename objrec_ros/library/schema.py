"""The tables of a library. Every later release must open files that were made with these."""

APPLICATION_ID = int.from_bytes(b"OBJR", "big")

# AUTOINCREMENT keeps SQLite from ever giving out a number twice.
_FORMAT_1 = (
    # Durable: what the user taught.
    """CREATE TABLE objects (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        frame TEXT NOT NULL)""",
    """CREATE TABLE examples (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        object INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
        facts TEXT NOT NULL,
        mask BLOB NOT NULL,
        pixels BLOB NOT NULL,
        depth BLOB)""",
    "CREATE INDEX examples_of ON examples (object)",
    "CREATE TABLE surroundings (id INTEGER PRIMARY KEY, pixels BLOB NOT NULL)",
    # The last change to each name, so that other processes reload only that. '' is the surroundings.
    "CREATE TABLE changes (revision INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE)",
    # Cache: what was learned from it, by the algorithm that `version` names.
    """CREATE TABLE learned (
        object INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
        version TEXT NOT NULL,
        summary TEXT NOT NULL)""",
    """CREATE TABLE views (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        object INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
        position INTEGER NOT NULL,
        keys BLOB NOT NULL,
        view BLOB NOT NULL)""",
    "CREATE INDEX views_of ON views (object, position)",
    """CREATE TABLE shapes (
        object INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
        example INTEGER NOT NULL,
        shape BLOB NOT NULL,
        PRIMARY KEY (object, example))""",
    "CREATE TABLE milieu (version TEXT NOT NULL, milieu BLOB NOT NULL)",
)
_FORMAT_2 = (
    # Durable. An object without a row has no named frames, is reported, and has no mesh.
    """CREATE TABLE annotations (
        object INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
        record TEXT NOT NULL)""",
    """CREATE TABLE meshes (
        object INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
        mesh BLOB NOT NULL)""",
    # The objects that an import has saved so far. Its rows go when it ends.
    """CREATE TABLE unfinished_imports (
        object INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
        source TEXT NOT NULL)""",
)

# MIGRATIONS[n] takes a file from format n to the next. An empty file has format 0.
MIGRATIONS = (_FORMAT_1, _FORMAT_2)
FORMAT = len(MIGRATIONS)
