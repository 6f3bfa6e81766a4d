"""How declared questions are answered: their features and their baselines."""
