"""The rule engine, and all that compiles to its Rules. Nothing here reads or writes a file."""
