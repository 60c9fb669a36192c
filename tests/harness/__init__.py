"""Real servers, and traffic against them, for tests and benchmarks."""
