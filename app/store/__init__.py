"""All SQL. A function that takes a connection runs inside the transaction of its caller."""
