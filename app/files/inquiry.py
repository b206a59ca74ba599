"""The doubts that reading a file raises. They are gathered, so that the user answers them all at once."""

from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

import polars as pl

from app.errors import Problem
from app.files.errors import AmbiguousTable, BadTable
from app.files.headers import signature
from app.files.options import NEVER_REMEMBERED, ONLY_IN_DOUBT, Answers, ReadOptions
from app.files.spec import Remembered, Upload

MOST_QUESTIONS, SPELT_OUT = 50, 8
NUMBER = "NUMBER"
"""An answer that ends in this takes a number in its place."""


@dataclass
class Inquiry:
    """One reading of an upload. It goes on past a question by a guess, and leaving its block raises the questions.

    A guess is never stored. A fault that is met after one gives way to the questions, since it may be the guess's.
    """

    upload: Upload
    options: ReadOptions = field(init=False)
    earlier: Answers = field(default_factory=Answers)
    questions: list[dict[str, Any]] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    lasting_headers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    remembered: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.options = self.upload.options.over(self.upload.mapping or ReadOptions())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if self.questions and (error is None or isinstance(error, Problem)):
            raise self._refusal() from None

    def recall(self, headers: list[str]) -> None:
        """Take the answers that were given for these headers, wherever this upload gives none."""
        self.lasting_headers, given = headers, self.options
        known = (each.answers for each in self.upload.memory if signature(each.headers) == signature(headers))
        self.earlier = earlier = next(known, Answers()) if self.upload.is_export else Answers()
        standing = earlier.model_dump(exclude_defaults=True, exclude=ONLY_IN_DOUBT | NEVER_REMEMBERED)
        self.options = given.over(ReadOptions.model_validate(standing))
        self.remembered += [answer for answer in self.options.written() if answer not in given.written()]

    def to_remember(self) -> Remembered | None:
        """The answers for the next file with these headers, if this upload adds to them."""
        given = Answers.model_validate(self.upload.options.model_dump(exclude=NEVER_REMEMBERED))
        answers = given.over(self.earlier)
        return (
            None if answers == self.earlier or not self.upload.is_export else Remembered(self.lasting_headers, answers)
        )

    def ask(self, about: str, doubt: str, choices: dict[str, str], row: int | None = None) -> None:
        """`choices` maps each answer, written as in a query, to what it means. `about` is the field or the option."""
        answers = [{"answer": answer, "meaning": meaning} for answer, meaning in choices.items()]
        if len(self.questions) < MOST_QUESTIONS and all(asked["choices"] != answers for asked in self.questions):
            text = f"Row {row}: {doubt}" if row else doubt
            self.questions.append({"field": about, "row": row, "question": text, "choices": answers})

    def choose(self, option: str, doubt: str, choices: dict[str, str], row: int | None = None) -> Any:
        """The option's value, if it was given or is remembered. Otherwise it is asked, and the guess is the first."""
        if (given := getattr(self.options, option, None)) is not None:
            return given
        if (value := getattr(self.earlier, option)) in choices:
            self.remembered += [f"{option}={value}"] * (f"{option}={value}" not in self.remembered)
            return value
        self.ask(option, doubt, {f"{option}={value}": meaning for value, meaning in choices.items()}, row)
        return next(iter(choices))

    def conclude(self) -> None:
        """Raise the questions now, if there are any."""
        if self.questions:
            raise self._refusal()

    def count(self, reason: str, rows: int) -> None:
        """Tell the user of rows that were left out."""
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + rows

    def leave_out(self, rows: pl.DataFrame, unwanted: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
        kept = rows.filter(~unwanted.fill_null(False))
        self.count(reason, len(rows) - len(kept))
        if kept.is_empty():
            raise BadTable(f"No row is left without those {reason}.", "Send a table that has other rows.")
        return kept

    def _refusal(self) -> AmbiguousTable:
        first, more = self.questions[0], len(self.questions) - SPELT_OUT
        numbered = [
            (f"({at}) " * (len(self.questions) > 1), each) for at, each in enumerate(self.questions[:SPELT_OUT], 1)
        ]
        detail = " ".join(number + each["question"] for number, each in numbered)
        remedy = " ".join(number + _remedy(each["choices"]) for number, each in numbered)
        remedy += f" The reply's `questions` has {more} more." * (more > 0)
        shown = [name[:100] for name in self.headers[:100] if name]
        return AmbiguousTable(
            detail, remedy, field=first["field"], row=first["row"], questions=self.questions, headers=shown
        )


def _remedy(choices: list[dict[str, str]]) -> str:
    if not choices:
        return "See the question."
    return f"Send {', or '.join('{answer} ({meaning})'.format(**choice) for choice in choices[:SPELT_OUT])}."
