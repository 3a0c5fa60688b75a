"""An index that a server holds for all of a project's machines."""
