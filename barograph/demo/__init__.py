"""Simulated stations, forecasts and storms at real locations, for `barograph serve --demo`."""
