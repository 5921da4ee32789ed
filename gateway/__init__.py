"""An Apollo Federation v2 gateway. It serves any supergraph, and imports no weather code.

Every request enters through `service.py`. `admission.py` authenticates and rate-limits it, and `engine.py`
plans and executes it.
"""
