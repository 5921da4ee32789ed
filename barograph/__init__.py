"""The Barograph application: the command line, the HTTP server, and the code that assembles a process."""
