"""The gallery's portable SQL. Each function runs inside its caller's transaction."""
