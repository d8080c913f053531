"""Records and results, as text for people. Nothing here decides anything."""
