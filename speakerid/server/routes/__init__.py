"""The requests, a module for each group. Each turns a request into one call of the library."""
