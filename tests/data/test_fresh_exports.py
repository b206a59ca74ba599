"""Exports written here in the layouts of common systems, each loaded as a new user would: by one round of answers."""

import pytest

from tests.data.conftest import answers_offered, query
from tests.data.test_questions import sold
from tests.data.test_reader import workbook

SHOPIFY = """\
Name,Email,Financial Status,Paid at,Fulfillment Status,Fulfilled at,Accepts Marketing,Currency,Subtotal,Shipping,Taxes,\
Total,Discount Code,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem compare at price,Lineitem sku,\
Lineitem requires shipping,Lineitem fulfillment status,Billing Zip,Billing Province,Cancelled at,Refunded Amount,\
Vendor,Location,Id,Risk Level,Source
#1004,d@example.com,refunded,2026-03-06 09:00:00 +0000,unfulfilled,,no,GBP,8.00,0.00,0.00,8.00,,\
2026-03-05 23:00:00 +0000,1,Mug - Blue,8.00,,MUG-B,true,pending,'01234,,,8.00,Potters,,5504,Low,web
#1003,c@example.com,paid,2026-03-04 12:00:05 +0000,unfulfilled,,no,GBP,94.00,0.00,0.00,94.00,,\
2026-03-04 12:00:00 +0000,8,Mug - Blue,8.00,,MUG-B,true,pending,45501,,2026-03-04 13:00:00 +0000,0.00,Potters,,\
5503,High,web
#1003,c@example.com,,,,,,,,,,,,2026-03-04 12:00:00 +0000,2,Jug,15.00,,JUG,true,pending,,,,,Potters,,,,
#1002,b@example.com,paid,2026-03-03 11:00:05 +0000,fulfilled,2026-03-04 08:00:00 +0000,yes,GBP,41.00,4.00,0.00,45.00,,\
2026-03-03 11:00:00 +0000,3,Mug - Blue,8.00,10.00,MUG-B,true,fulfilled,45502,,,0.00,Potters,,5502,Low,web
#1002,b@example.com,,,,,,,,,,,,2026-03-03 11:00:00 +0000,1,Jug,15.00,,JUG,true,fulfilled,,,,,Potters,,,,
#1002,b@example.com,,,,,,,,,,,,2026-03-03 11:00:00 +0000,1,Tip,2.00,,,false,fulfilled,,,,,,,,,
"""
WOOCOMMERCE = """\
"Order Number","Order Status","Order Date","Customer Note","City (Billing)","State Code (Billing)",\
"Payment Method Title","Order Refund Amount","Order Total Amount",SKU,"Item #","Item Name",Quantity,\
"Quantity (- Refund)","Item Cost"
311,Completed,"2026-03-03 10:15",,Leeds,WY,Card,8,31,MUG-B,1,"Mug - Blue",3,2,8
311,Completed,"2026-03-03 10:15",,Leeds,WY,Card,8,31,JUG,2,Jug,1,1,15
312,Failed,"2026-03-04 08:00",,York,NY,Card,0,40,MUG-B,1,"Mug - Blue",5,5,8
313,"On hold","2026-03-04 09:30","Ring twice,
then wait",Hull,ER,Transfer,0,30,JUG,1,Jug,2,2,15
314,Processing,"2026-03-05 17:45",,Hull,ER,Card,0,32,MUG-B,1,"Mug - Blue",4,4,8
"""
QUICKBOOKS = [
    ["Potters Ltd"],
    ["Sales by Product/Service Detail"],
    ["March 1-7, 2026"],
    [],
    [
        None,
        "Date",
        "Transaction Type",
        "Num",
        "Customer",
        "Memo/Description",
        "Qty",
        "Sales Price",
        "Amount",
        "Balance",
    ],
    ["Kitchen"],
    ["   Jug"],
    [None, "03/03/2026", "Invoice", 1041, "Cafe One", "Jug", 2, 15, 30, 30],
    ["   Total for Jug", None, None, None, None, None, 2, None, 30],
    ["   Mug"],
    [None, "03/03/2026", "Invoice", 1041, "Cafe One", "Blue mug", 6, 8, 48, 48],
    [None, "03/04/2026", "Sales Receipt", 1042, None, "Blue mug", 1, 8, 8, 56],
    [None, "03/03/2026", "Credit Memo", 1043, "Cafe One", "Chipped", -1, 8, -8, 48],
    ["   Total for Mug", None, None, None, None, None, 6, None, 48],
    ["Total for Kitchen", None, None, None, None, None, 8, None, 78],
    ["TOTAL", None, None, None, None, None, 8, None, 78],
    [],
    ["Monday, Mar 09, 2026 09:14:02 AM GMT-8 - Accrual Basis"],
]
RULE = "-" * 96
SAP = f"""\
09.03.2026                     Dynamic List Display                                    1
{RULE}
|Material|Material Description|Plant|SLoc|MvT|Mat. Doc. |Item|Pstng Date|Qty in Un. of Entry|EUn|Amount in LC|
|{RULE}|
|100-200 |Mug                 |1000 |0001|601|4900000011|   1|03.03.2026|            1.200- |EA |   4.800,00-|
|100-300 |Jug                 |1000 |0001|601|4900000011|   2|03.03.2026|                2- |CS |     108,00-|
|100-300 |Jug                 |1000 |0001|601|4900000012|   1|04.03.2026|                3- |EA |      27,00-|
|100-200 |Mug                 |1000 |0001|101|5000000007|   1|04.03.2026|              500  |EA |   2.000,00 |
|100-200 |Mug                 |1000 |0001|551|4900000013|   1|05.03.2026|                7- |EA |      28,00-|
|{RULE}|
|*       |                    |     |    |   |          |    |          |                   |   |   2.963,00-|
{RULE}
"""
PIVOT = [
    ["Warehouse", "(All)"],
    [],
    ["Sum of Qty", "Column Labels"],
    [None, "2025", None, "2025 Total", "2026", "2026 Total", "Grand Total"],
    ["Row Labels", "Nov", "Dec", None, "Jan"],
    ["Jug", 4, 5, 9, 6, 6, 15],
    ["Mug", 8, None, 8, 1, 1, 9],
    ["Grand Total", 12, 5, 17, 7, 7, 24],
]
EXPORTS = {
    "shopify": (SHOPIFY, ["map=date:Created at", "status=refunded:skip"], {"MUG-B": 3, "JUG": 1}),
    "woocommerce": (WOOCOMMERCE, ["map=quantity:Quantity (- Refund)", "status=On hold:sale"], {"MUG-B": 6, "JUG": 3}),
    "quickbooks": (workbook(Report=QUICKBOOKS), ["map=sku:Column 1", "date_order=mdy"], {"Jug": 2, "Mug": 6}),
    "sap": (
        SAP,
        [
            *("map=quantity:Qty in Un. of Entry", "decimal=comma", "unit=CS:6"),
            *("status=601:sale", "status=101:skip", "status=551:skip", "negatives=sales"),
        ],
        {"100-200 at 1000": 1200, "100-300 at 1000": 15},
    ),
    "pivot": (workbook(Pivot=PIVOT), ["map=sku:Row Labels"], {"Jug": 15, "Mug": 9}),
}


@pytest.mark.parametrize("system", EXPORTS)
def test_an_export_loads_after_one_round_of_questions_and_is_not_asked_about_again(erp, system):
    file, answers, expected = EXPORTS[system]
    problem = erp.sales(file, 422)
    assert set(answers) <= {answer.replace("NUMBER", "6") for answer in answers_offered(problem)}
    if system == "pivot":
        assert problem["questions"][-1]["field"] == "period"
        erp.http.patch("/settings", json={"period": "month"})
    assert len(problem["questions"]) == len(answers) + (system == "pivot")
    erp.sales(file, **query(*answers))
    assert sold(erp) == expected
    assert erp.sales(file)["changed"] == 0
