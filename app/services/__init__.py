"""Use cases, as plain functions of a connection. The caller owns the transaction."""
