"""A product's variants are never added up in silence."""

import pytest

from tests.data.test_questions import sold


@pytest.mark.parametrize("header", ["Variant", "Variant Title", "Size", "Colour"])
def test_variants_of_one_sku_are_asked_about(erp, operator, header):
    text = f"Date,Product,{header},Qty\n2026-03-03,Mug,A,3\n2026-03-03,Mug,B,2"
    asked = operator.post("/sales?grain=day", content=text)
    assert asked.status_code == 422 and f"ignore={header}" in asked.text
    operator.post("/sales", params={"grain": "day", "ignore": header}, content=text).raise_for_status()
    assert sold(erp) == {"Mug": 5}


def test_variants_with_their_own_codes_raise_no_question(erp, operator):
    text = "Date,SKU,Variant,Qty\n2026-03-03,M1,Red,3\n2026-03-03,M2,Blue,2"
    operator.post("/sales?grain=day", content=text).raise_for_status()
    assert sold(erp) == {"M1": 3, "M2": 2}
