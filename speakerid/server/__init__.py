"""The HTTP service and its page: a thin face of the library, as the command line is."""
