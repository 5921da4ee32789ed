"""Users' alert rules: what a rule says, and how readings and forecasts raise and end its alert. No I/O."""
