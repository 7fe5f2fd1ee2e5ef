"""What the package raises on purpose. Each message gives the cause and the cure."""


class ObjrecError(ValueError):
    """A call was refused, and nothing was changed."""


class BadInput(ObjrecError):
    """An argument or a file is malformed, or past a stated limit."""


class NothingToLearn(ObjrecError):
    """The region holds nothing that could be recognised again."""


class UnknownObject(ObjrecError):
    """No object or example of that name or id is in the library."""


class LibraryError(ObjrecError):
    """The library file cannot be read or written."""
