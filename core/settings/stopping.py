"""How a process stops."""

from pydantic import BaseModel, Field


class StoppingSettings(BaseModel):
    drain_delay: float = Field(default=0, ge=0, le=600)
    """Seconds for which a stopping process still accepts requests while `/readyz` fails.

    This gives a load balancer time to notice and to stop sending requests.
    """
