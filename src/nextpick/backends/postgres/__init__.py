"""The log, the state store, the control database and the attribution ledger on PostgreSQL."""
