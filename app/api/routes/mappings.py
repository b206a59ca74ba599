"""Saved mappings."""

from typing import Annotated

from fastapi import Path

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.files.options import ReadOptions
from app.services.ingest import mappings
from app.store.paging import Page

router = keyed_router("Mappings")

Name = Annotated[str, Path(pattern=mappings.NAME, examples=["my-erp"])]


@router.put("/mappings/{name}")
def save_mapping(_: Operator, db: Db, name: Name, options: ReadOptions) -> mappings.Mapping:
    """Save how to read one kind of export. An upload then needs only `mapping=NAME`."""
    return mappings.save(db, name, options)


@router.get("/mappings")
def list_mappings(db: Db, window: Paging) -> Page[mappings.Mapping]:
    """The saved mappings, by name."""
    return mappings.page(db, window)


@router.delete("/mappings/{name}")
def delete_mapping(_: Operator, db: Db, name: Name) -> mappings.Mapping:
    """Delete a mapping. Data that was read with it is kept."""
    return mappings.delete(db, name)
