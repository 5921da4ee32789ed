"""The console, Barograph's web interface: its files in `static/`, and the routes that serve them."""
