"""The forward plan: today's stock played on under the planner's orders, over many paths of demand.

Read `problem`, `demand` and `shelves` first. Then `replanning` or `tables` orders, `play` runs the days, and
`ranges` adds up.
"""
