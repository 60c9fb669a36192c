"""What each method sees in a crop, before any metric is applied."""
