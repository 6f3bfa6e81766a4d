"""How declared questions are answered: their features, learners, and the choice among them."""
