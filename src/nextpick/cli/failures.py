"""Words for a failure, in place of a traceback."""

import errno
import os
import traceback

from nextpick.core.errors import NextpickError


def explained(error: Exception) -> str:
    if os.environ.get("NEXTPICK_DEBUG"):
        return "".join(traceback.format_exception(error))
    match error:
        case NextpickError():
            return str(error)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return f"The disk is full ({error.strerror}). Free some space, and try again."
        case OSError(strerror=str(cause), filename=str(path)):
            return f"{path} cannot be used: {cause}. Check the path, its permissions and the space on its disk."
        case OSError():
            return f"{error.strerror or error}."
        case MemoryError():
            return "There is not enough memory for this. Stop other programs, or use a larger machine."
    return f"This is a fault in nextpick ({type(error).__name__}: {error}). Set NEXTPICK_DEBUG=1 to see where."
