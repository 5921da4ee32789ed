"""The work that planning one operation may take: roughly, fields visited over all passes."""

from gateway.limits import exceeded


class Budget:
    """Limits the steps that planning one operation may take. A step is roughly one field
    visited in one pass.
    """

    def __init__(self, limit: int) -> None:
        self.spent = 0
        self._limit = limit

    def spend(self) -> None:
        self.spent += 1
        if self.spent > self._limit:
            raise exceeded("planning_work", f"The operation takes more than {self._limit:,} steps to plan")
