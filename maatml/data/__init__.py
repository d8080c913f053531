"""Reading tables, dealing rows into populations, and the lock that describes them."""
