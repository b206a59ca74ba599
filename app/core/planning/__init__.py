"""From a forecast and stock to quantities that can be ordered: `planner.plan` solves a `PlanningProblem`."""
