"""Clients of both an ERP and Restock. `week` knows only Restock. Each ERP is a package that implements `erp.Erp`."""
