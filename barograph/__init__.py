"""The Barograph application: the command line, the HTTP server, and the wiring of roles into a process."""
