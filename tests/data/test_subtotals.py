"""Pivot tables in the compact layout, with or without a grand total."""

import pytest

from tests.data.conftest import answers_offered

HEADER = "Product,2026-03-02,2026-03-09,2026-03-16\n"
GROUPS = "Cups,3,7,5\nMug,1,3,5\nJug,2,4,0\nPlates,6,0,1\nIdle,0,0,0\nDish,6,0,1\n"
NESTED = "Kitchen,9,7,6\n" + GROUPS + "Garden,1,1,2\nTools,1,1,2\nRake,1,1,2\n"


def sold(erp):
    past = erp.history
    return dict(zip(past.keys.rows(), past.panel.sales.sum(axis=1).tolist(), strict=True))


@pytest.mark.parametrize(("rows", "more"), [(GROUPS, {}), (GROUPS + "Grand Total,9,7,6", {}), (NESTED, {"Rake": 4})])
def test_subtotals_above_their_members_are_asked_about(erp, rows, more):
    assert "subtotals=skip" in answers_offered(erp.sales(HEADER + rows, 422))
    erp.sales(HEADER + rows, subtotals="skip")
    assert {sku: units for (_, sku), units in sold(erp).items()} == {"Mug": 9, "Jug": 6, "Idle": 0, "Dish": 7} | more


def test_subtotals_may_name_locations(erp):
    erp.sales(HEADER + "North,3,7,5\nMug,1,3,5\nJug,2,4,0\nSouth,6,0,1\nMug,6,0,1", subtotals="location")
    assert sold(erp) == {("North", "Jug"): 6, ("North", "Mug"): 9, ("South", "Mug"): 7}


def test_rows_that_only_look_like_subtotals_can_be_kept(erp):
    assert erp.sales(HEADER + GROUPS, subtotals="keep")["series"] == 6


@pytest.mark.parametrize(
    "rows", [GROUPS + "Bowl,1,2,3", "A,1,2,3\nB,1,2,3\nC,4,4,4\nD,4,4,4", "A,2,2,2\nB,1,1,1\nC,1,1,1"]
)
def test_a_plain_table_raises_no_question(erp, rows):
    assert erp.sales(HEADER + rows)["series"] == len(rows.splitlines())
