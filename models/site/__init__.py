"""What a gallery teaches about its site: walks, a refined metric, verdicts and visits."""
