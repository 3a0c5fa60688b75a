"""How a demo fails."""


class DemoError(Exception):
    """The demo cannot start. The message gives the cause and the cure."""
