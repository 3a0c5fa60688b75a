"""What the demo sites share: accounts, forms, two languages, a layout, and a link to nextpick that may be down."""

from nextpick.demos.kit.accounts import Account
from nextpick.demos.kit.app import create_app
from nextpick.demos.kit.database import moving_rows, table, upsert
from nextpick.demos.kit.demo import Demo, Terminal
from nextpick.demos.kit.errors import DemoError
from nextpick.demos.kit.routes import action, page
from nextpick.demos.kit.site import Blueprint, Site, Wiring
from nextpick.demos.kit.visit import Reply, Visit

__all__ = [
    "Account",
    "Blueprint",
    "Demo",
    "DemoError",
    "Reply",
    "Site",
    "Terminal",
    "Visit",
    "Wiring",
    "action",
    "create_app",
    "moving_rows",
    "page",
    "table",
    "upsert",
]
