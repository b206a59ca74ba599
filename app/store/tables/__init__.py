"""The tables, one file for each area. The migrations create them, and a test keeps the two in step."""

import sqlalchemy as sa

metadata = sa.MetaData()
