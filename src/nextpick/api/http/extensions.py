"""What a server may offer the application beyond ASGI."""

from typing import TypeAlias

Headers: TypeAlias = list[tuple[bytes, bytes]]

# In the scope: a function of the scope, a status, headers and a body. It sends them in one write, or returns False.
SEND_WHOLE = "nextpick.send_whole"
