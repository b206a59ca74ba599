"""Failures that a user can act on. Each says what is wrong, where, and what to do about it."""

from typing import Any, ClassVar


class Problem(Exception):
    """Subclass this, or one of the kinds below, and name the subclass for the business situation.

    `field` and `row` locate the fault in the user's input. Other keywords become members of the problem document.
    A remedy is read in the pages too, so it names any API call in brackets, which the pages leave out.
    """

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def __init__(
        self, detail: str, remedy: str, *, field: str | None = None, row: int | None = None, **extra: Any
    ) -> None:
        super().__init__(detail, remedy)
        self.detail, self.remedy, self.field, self.row, self.extra = detail, remedy, field, row, extra

    def __str__(self) -> str:
        return f"{self.detail} {self.remedy}"

    def document(self) -> dict[str, Any]:
        """The problem as an RFC 9457 object."""
        members = {"status": self.status, "title": self.title, "detail": self.detail, "remedy": self.remedy}
        place = {name: value for name, value in (("field", self.field), ("row", self.row)) if value is not None}
        return {"type": f"urn:restock:{type(self).__name__}"} | members | place | self.extra


class NotFound(Problem):
    status, title = 404, "Not found"


class Conflict(Problem):
    """The request is sound, but what is stored does not allow it."""

    status, title = 409, "Conflict with stored data"


class Changed(Conflict):
    """The request was decided on a state that no longer holds. `changes` says in sentences what others have done."""

    title = "It has changed since you looked"


class TooLarge(Problem):
    """The input is past one of the limits in the settings."""

    status, title = 413, "Too large"


class InvalidInput(Problem):
    status, title = 422, "Invalid input"


class CannotStart(Problem):
    """A setting, a port or a folder keeps the service from running."""

    title = "Cannot start"
